# make && ffmpeg -i film.mp4 -s 1280x720 -pix_fmt nv12 -f rawvideo - | build/camera build/labels.txt 1280 720
# The export needs the Python packages torch, onnxscript and timm.
AOTC ?= aotc
PYTHON ?= python3
OUT ?= build

$(OUT)/camera: camera.c $(OUT)/resnet.c
	$(CC) -O2 $(CFLAGS) -I$(OUT) $^ -lm -o $@

$(OUT)/resnet.c: $(OUT)/resnet18.onnx
	$(AOTC) $< -o $@ --image image=nv12 --fit image=crop --weights incbin \
	    --mean image=123.675,116.28,103.53 --std image=58.395,57.12,57.375 $(FLAGS)

$(OUT)/resnet18.onnx:
	$(PYTHON) export.py $(OUT)
