# make && build/similar build/vocab.txt "How do I bake bread?" "Knead the dough and let it rise." "The train is late."
# The download needs the Python package huggingface_hub.
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/similar: similar.c $(OUT)/minilm.c
	$(CC) -O2 $(CFLAGS) -I$(OUT) $^ -lm -o $@

$(OUT)/minilm.c: $(OUT)/onnx/model.onnx
	$(AOTC) $< -o $@ --dim batch_size=1 --dim sequence_length=1..512 --weights incbin $(FLAGS)

$(OUT)/onnx/model.onnx:
	$(PYTHON) -c 'import huggingface_hub as hub, sys; [hub.hf_hub_download(sys.argv[1], name, local_dir="$(OUT)") for name in sys.argv[2:]]' \
	    Xenova/all-MiniLM-L6-v2 vocab.txt onnx/model.onnx
