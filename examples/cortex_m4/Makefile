# Builds a model for a Cortex-M4 with no operating system and no FPU, and runs it under qemu:
#
#     make                                             the digit classifier, quantised
#     make MODEL=keywords.tflite INPUT=features.bin    your own; INPUT holds frames of its input, end to end
#
# It needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm. FLAGS passes words on to aotc.
AOTC ?= aotc
OUT ?= build
ifndef MODEL
MODEL := ../digits/digits.onnx
FLAGS ?= --quantize ../digits/digits.calib
INPUT ?= three.bin
endif

CROSS ?= arm-none-eabi-
TARGET_FLAGS := -mcpu=cortex-m4 -mthumb -mfloat-abi=soft -std=c99 -Os -ffreestanding -ffunction-sections \
                -fdata-sections -Wall -Wextra '-DNET_WEIGHTS_ATTR=__attribute__((section(".weights")))'

.PHONY: run firmware
run: firmware
	cp $(or $(INPUT),$(error name a file of input frames as INPUT=FILE)) $(OUT)/input.bin
	cd $(OUT) && qemu-system-arm -machine mps2-an386 -display none -semihosting -kernel firmware.elf 2>&1
	@$(CROSS)size -A $(OUT)/firmware.elf | \
	    awk '$$1 == ".text" { print "code:      " $$2 " bytes" } $$1 == ".weights" { print "weights:   " $$2 " bytes" }'

firmware:
	@mkdir -p $(OUT)
	$(AOTC) $(MODEL) -o $(OUT)/net.c --optimize size --target cortex-m4 $(FLAGS)
	$(CROSS)gcc $(TARGET_FLAGS) $(CFLAGS) -I$(OUT) main.c board.c $(OUT)/net.c -nostartfiles \
	    -Wl,--defsym=ram_bytes=256K,--defsym=stack_bytes=16K -T board.ld \
	    --specs=nano.specs -Wl,--gc-sections -lm -o $(OUT)/firmware.elf
