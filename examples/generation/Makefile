# make && build/generate build/tokens.bin "Once upon a time" 50
# The export needs the Python packages torch, onnxscript and transformers.
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/generate: generate.c $(OUT)/gpt.c
	$(CC) -O2 $(CFLAGS) -I$(OUT) $^ -lm -o $@

$(OUT)/gpt.c: $(OUT)/distilgpt2.onnx
	$(AOTC) $< -o $@ --dim tokens=1..32 --dim past=0..992 --state 'present_*=past_*' --weights incbin $(FLAGS)

$(OUT)/distilgpt2.onnx:
	$(PYTHON) export.py $(OUT)
