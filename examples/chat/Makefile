# make && build/chat build/tokens.bin
# The export needs the Python packages onnxruntime-genai, torch and transformers.
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/chat: chat.c $(OUT)/smol.c $(OUT)/tokens.bin
	$(CC) -O2 $(CFLAGS) -I$(OUT) chat.c $(OUT)/smol.c -lm -o $@

# `aotc model.onnx -o smol.c` prints these flags.
$(OUT)/smol.c: $(OUT)/model.onnx
	$(AOTC) $< -o $@ --weights incbin --dim sequence_length=1..128 --dim past_sequence_length=0..2048 \
	    --shape attention_mask=1,past_sequence_length+sequence_length --dim batch_size=1 --dim kv_cache_dim=64 \
	    --state 'present.*=past_key_values.*' --const attention_mask=1 --last logits $(FLAGS)

$(OUT)/tokens.bin: $(OUT)/model.onnx
	$(PYTHON) vocabulary.py $(OUT)

$(OUT)/model.onnx:
	$(PYTHON) -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct -p int4 -e cpu \
	    -o $(OUT) -c $(OUT)/downloads --extra_options hf_token=false
