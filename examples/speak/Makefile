# make && espeak-ng -q --ipa "Hello there. How are you today?" | build/speak hello.wav
# The download needs the Python package huggingface_hub.
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/speak: speak.c $(OUT)/piper.c
	$(CC) -O2 $(CFLAGS) -I$(OUT) $^ -lm -o $@

# The size that the model computes is its frames of 256 samples: 2,000 are 23 seconds.
$(OUT)/piper.c: $(OUT)/piper.onnx
	$(AOTC) $< -o $@ --shape input=1,3..800 --max-size 2000 --rows output --weights incbin $(FLAGS)

$(OUT)/piper.onnx:
	$(PYTHON) download.py $(OUT)
