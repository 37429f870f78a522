# The lists of features, file formats and subcommands, each found by the spelling of its definition.

REGISTRIES := $(patsubst %,$(BUILD)/gen/registries/%.inc,features formats commands)

# $(call definitions,TYPE,FOLDER): the names of the constants of that type, in the order of their files.
definitions = $(shell sed -n 's/^const $(1) \([a-z0-9_]*\) =.*/\1/p' $(call find,$(2),*.c) < /dev/null)
LIST_features := $(call definitions,driver_feature,driver)
LIST_formats := $(call definitions,frontend_format,frontend)
LIST_commands := $(call definitions,cli_command,driver)

$(REGISTRIES): $(BUILD)/gen/registries/%.inc: $(BUILD)/gen/%.list
	@mkdir -p $(@D)
	@for name in $(LIST_$*); do echo "ENTRY($$name)"; done > $@

$(call objects,driver/options/feature.c) tidy/driver/options/feature.c: $(BUILD)/gen/registries/features.inc
$(call objects,frontend/frontend.c) tidy/frontend/frontend.c: $(BUILD)/gen/registries/formats.inc
$(call objects,driver/cli/main.c) tidy/driver/cli/main.c: $(BUILD)/gen/registries/commands.inc
