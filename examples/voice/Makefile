# make && build/voice recording.wav
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/voice: voice.c $(OUT)/vad.c
	$(CC) -O2 $(CFLAGS) -I$(OUT) $^ -s -lm -o $@

$(OUT)/vad.c: $(OUT)/silero_vad.onnx
	$(AOTC) $< -o $@ --shape input=1,576 --shape state=2,1,128 --const sr=16000 --state stateN=state $(FLAGS)

$(OUT)/silero_vad.onnx:
	$(PYTHON) -m pip install --quiet --no-deps --upgrade --target $(OUT)/package silero-vad==6.3
	cp $(OUT)/package/silero_vad/data/silero_vad.onnx $@
