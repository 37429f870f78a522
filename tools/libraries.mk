# The libraries that users link: libaotc, the compiler; and libaotc_rt, for models compiled with --runtime link.

.PHONY: libraries

libraries: $(BUILD)/lib/libaotc.a $(BUILD)/lib/libaotc_rt.a ## Build libaotc and libaotc_rt

INSTALL_HEADERS += include/aotc.h
INSTALL_LIBRARIES += $(BUILD)/lib/libaotc.a $(BUILD)/lib/libaotc_rt.a

OBJCOPY ?= objcopy

# One object in which only the functions of aotc.h are global, so that no inner name can clash with a program's own.
$(BUILD)/lib/aotc.o: $(BUILD)/libaotc.a
	@mkdir -p $(@D)
	$(call SAY,LINK) $(CC) -r -nostdlib -o $@ $(LIBRARY_OBJECTS) && $(OBJCOPY) --wildcard --keep-global-symbol='aotc_*' $@

$(BUILD)/lib/aotc_rt.c: $(BUILD)/aotc
	@mkdir -p $(@D)
	$(call SAY,AOTC) $< runtime -o $@

$(BUILD)/lib/aotc_rt.o: $(BUILD)/lib/aotc_rt.c
	$(call SAY,CC) $(CC) -std=c99 -fPIC -ffunction-sections $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/lib/lib%.a: $(BUILD)/lib/%.o
	$(call SAY,AR) rm -f $@ && $(AR) qcs $@ $<

test-python: libraries
