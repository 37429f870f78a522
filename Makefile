# `make` builds build/aotc and installs nothing. `make help` lists the other targets.

ifdef SANITIZE
BUILD ?= build/sanitize
endif
BUILD ?= build
CFLAGS ?= -O2 -g
HOST_CC ?= $(CC)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
            -Wpointer-arith -Wwrite-strings $(if $(WERROR),-Werror)
ifdef SANITIZE
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer \
              -DAOTC_SANITIZE
endif

LUA := $(firstword $(foreach name,lua5.4 lua-5.4 lua54,$(shell pkg-config --exists $(name) 2>/dev/null && echo $(name))) lua)
LIBRARY_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LUA) libprotobuf-c zlib jansson 2>/dev/null))
LIBRARIES := $(shell pkg-config --libs $(LUA) libprotobuf-c zlib jansson 2>/dev/null) -lm \
             $(if $(filter Darwin,$(shell uname)),-liconv)

# Without contraction, folded constants and packed weights are the same bytes on every host.
LANGUAGE := -std=c11 -ffp-contract=off -D_XOPEN_SOURCE=700 -I. -I$(BUILD)/gen $(LIBRARY_FLAGS)
COMPILE = $(CC) $(LANGUAGE) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(SANITIZERS) $(CFLAGS) $(LDFLAGS)

# For an inner make: every processor, unless the outer one was given -j.
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# V=1 prints whole commands.
SAY = $(if $(V),,@echo "  $(1) $@";)

# $(call find,FOLDERS,PATTERN): the files that match, at any depth, sorted.
find = $(sort $(if $(wildcard $(1)),$(shell find $(wildcard $(1)) -type f -name '$(2)' ! -name '.*')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

COMMAND_SOURCES := $(wildcard driver/cli/*.c)
LIBRARY_SOURCES := $(filter-out $(COMMAND_SOURCES),$(call find,ir frontend script kernels passes emit driver,*.c))
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(wildcard tests/unit/support*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))
SCHEMAS := $(patsubst %.proto,$(BUILD)/gen/%.pb-c,$(wildcard frontend/*.proto))

EMBEDDED_rules := $(call find,rules,*.lua)
EMBEDDED_scripts := $(sort $(call find,passes script,*.lua) $(call find,driver,*.in))
EMBEDDED_kernels := $(call find,kernels/templates,*)
EMBEDDED_runtime := $(call find,runtime_min,*.h)
EMBEDDED := $(patsubst %,$(BUILD)/gen/embedded_%,rules scripts kernels runtime)

LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(SCHEMAS:=.o) $(EMBEDDED:=.o)

.PHONY: all objects clean help packages always
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.SUFFIXES:

all: $(BUILD)/aotc ## Build the compiler

objects: $(LIBRARY_OBJECTS) $(call objects,$(COMMAND_SOURCES))

clean: ## Remove everything that was built or downloaded
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile tools/*.mk | awk -F'|' '{ printf "  make %-12s %s\n", $$1, $$2 }'
	@echo "Variables: BUILD=folder, CC, CFLAGS, WERROR=1, SANITIZE=1, VENV=folder, MODELS=folder, V=1"

$(BUILD)/aotc: $(call objects,$(COMMAND_SOURCES)) $(BUILD)/libaotc.a
	$(call SAY,LINK) $(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/libaotc.a: $(LIBRARY_OBJECTS) $(BUILD)/gen/library.list
	$(call SAY,AR) rm -f $@ && $(AR) qcs $@ $(LIBRARY_OBJECTS)

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(call objects,$(UNIT_SUPPORT)) $(BUILD)/libaotc.a
	@mkdir -p $(@D)
	$(call SAY,LINK) $(LINK) -o $@ $^ $(LIBRARIES) -lcmocka -pthread

$(BUILD)/obj/%.o: %.c $(BUILD)/gen/flags.list | $(SCHEMAS:=.h)
	@mkdir -p $(@D)
	$(call SAY,CC) $(COMPILE) $(WARNINGS) -c -o $@ $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c $(BUILD)/gen/flags.list | $(SCHEMAS:=.h)
	$(call SAY,CC) $(COMPILE) -c -o $@ $<

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto | packages
	@mkdir -p $(@D)
	$(call SAY,PROTOC) protoc-c --c_out=$(BUILD)/gen $<

$(EMBEDDED:=.c): $(BUILD)/gen/embedded_%.c: $$(EMBEDDED_$$*) $(BUILD)/gen/%.list $(BUILD)/embed
	$(call SAY,EMBED) $(BUILD)/embed embedded_$* $(EMBEDDED_$*) > $@

$(BUILD)/embed: tools/embed.c | packages
	@mkdir -p $(@D)
	$(call SAY,CC) $(HOST_CC) -std=c11 -O1 $(WARNINGS) -o $@ $<

# A list is rewritten only when its words change, so that adding or removing a file or a flag rebuilds what used it.
LIST_library = $(LIBRARY_SOURCES)
LIST_flags = $(CC) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS) $(WARNINGS)
$(BUILD)/gen/%.list: always | packages
	@mkdir -p $(@D); echo '$(LIST_$*)$(EMBEDDED_$*)' > $@.new; if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

packages:
	@CC="$(CC)" tools/packages.sh check build

-include $(wildcard tools/*.mk)
-include $(call find,$(BUILD)/obj $(BUILD)/gen,*.d)
