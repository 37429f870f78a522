# aotc.exe, cross-compiled with mingw-w64. Lua, protobuf-c and Jansson are built from Debian's source packages.

.PHONY: windows

WINDOWS := $(BUILD)/windows
MINGW ?= x86_64-w64-mingw32-

# The public configuration that Jansson ships for Android suits any C99 compiler, and its private one is a line.
$(WINDOWS)/sources/jansson/src/jansson_private_config.h:
	@tools/packages.sh install build windows
	tools/debian_sources.sh $(WINDOWS)/sources protobuf-c lua5.4 jansson
	echo '#define HAVE_STDINT_H 1' > $@

windows: $(WINDOWS)/sources/jansson/src/jansson_private_config.h ## Build build/windows/aotc.exe with mingw-w64
	@$(MAKE) --no-print-directory $(PARALLEL) BUILD=$(WINDOWS) CC=$(MINGW)gcc AR=$(MINGW)ar HOST_CC="$(HOST_CC)" SANITIZE= \
	    LIBRARY_FLAGS="$(patsubst %,-isystem $(WINDOWS)/sources/%,lua5.4/src protobuf-c jansson/src jansson/android)" \
	    $(WINDOWS)/aotc.exe

# The rest is for that inner make. The stack is as large as Linux gives.
BORROWED := $(filter-out %/lua.c %/luac.c,$(wildcard $(BUILD)/sources/lua5.4/src/*.c \
    $(BUILD)/sources/protobuf-c/protobuf-c/*.c $(BUILD)/sources/jansson/src/*.c))

$(BUILD)/sources/%.o: $(BUILD)/sources/%.c
	$(call SAY,CC) $(CC) -std=c11 -include stdint.h $(LIBRARY_FLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/aotc.exe: $(call objects,$(COMMAND_SOURCES)) $(BUILD)/libaotc.a $(BORROWED:.c=.o)
	$(call SAY,LINK) $(LINK) -static -Wl,--stack,8388608 -o $@ $^ -lz
