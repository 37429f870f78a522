# make && build/transcribe build/tokens.bin speech.wav
# The export needs the Python packages torch, onnxscript and transformers.
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/transcribe: transcribe.c $(OUT)/whisper.c
	$(CC) -O2 $(CFLAGS) -I$(OUT) $^ -lm -o $@

$(OUT)/whisper.c: $(OUT)/decoder.onnx
	$(AOTC) $(OUT)/encoder.onnx $< -o $@ --dim tokens=1..4 --dim past=0..448 --weights incbin \
	    --state 'encoder:heard_*=decoder:heard_*' --state 'present_*=past_*' --last decoder:logits $(FLAGS)

$(OUT)/decoder.onnx:
	$(PYTHON) export.py $(OUT)
