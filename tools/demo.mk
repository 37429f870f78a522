# The demonstration: a small trained classifier, from ONNX to a running program.

.PHONY: demo

demo: ## Install what is missing, build aotc, compile a digit classifier and run it
	@tools/packages.sh install build
	@$(MAKE) --no-print-directory $(PARALLEL) $(BUILD)/aotc
	@mkdir -p $(BUILD)/demo
	$(BUILD)/aotc examples/digits/digits.onnx -o $(BUILD)/demo/digits.c
	$(CC) -O2 -I$(BUILD)/demo examples/digits/classify.c $(BUILD)/demo/digits.c -lm -o $(BUILD)/demo/classify
	$(BUILD)/demo/classify examples/digits/three.pbm
