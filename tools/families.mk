# The list of operator families that ir/op.c includes: every `const ir_op ir_FAMILY_ops[]` in ir/ops/.

FAMILIES := $(BUILD)/gen/ir/families.inc
LIST_families := $(shell sed -n 's/^const ir_op \(ir_[a-z0-9_]*_ops\)\[\] =.*/\1/p' $(call find,ir/ops,*.c) < /dev/null)

$(FAMILIES): $(BUILD)/gen/families.list
	@mkdir -p $(@D)
	@printf 'FAMILY(%s)\n' $(LIST_families) > $@

$(call objects,ir/op.c) tidy/ir/op.c: $(FAMILIES)
