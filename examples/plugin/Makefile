# make MODEL=amp.nam && LV2_PATH=$PWD/build lv2apply -i dry.wav -o wet.wav urn:aotc:amp
# To install it, copy build/amp.lv2 into ~/.lv2. It needs LV2's headers: Debian's lv2-dev, and lilv-utils for lv2apply.
# An ONNX model of one channel needs its time named, and its ends: FLAGS='--stream n --rename input=x --rename output=y'.
AOTC ?= aotc
OUT ?= build
NAME ?= $(basename $(notdir $(MODEL)))
URI ?= urn:aotc:$(NAME)
BUNDLE := $(OUT)/$(NAME).lv2

$(if $(MODEL),,$(error Name the model: make MODEL=amp.nam))

all: $(BUNDLE)/plugin.so $(BUNDLE)/manifest.ttl

$(BUNDLE)/plugin.so: plugin.c $(OUT)/$(NAME)/amp.c
	mkdir -p $(@D)
	$(CC) -O2 $(CFLAGS) -shared -fPIC -fvisibility=hidden -DPLUGIN_URI='"$(URI)"' -I$(OUT)/$(NAME) $^ -lm -o $@

$(BUNDLE)/manifest.ttl: manifest.ttl.in
	mkdir -p $(@D)
	sed 's|@URI@|$(URI)|; s|@NAME@|$(NAME)|' $< > $@

$(OUT)/$(NAME)/amp.c: $(MODEL)
	mkdir -p $(@D)
	$(AOTC) $< -o $@ $(FLAGS)
