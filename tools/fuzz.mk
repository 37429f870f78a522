# The compiler under the sanitizers: the fuzzer, and some of the tests. FUZZ passes words on to libFuzzer,
# and FORMAT=onnx, tflite, caffe, nam, tuning or other keeps it to those readers.

.PHONY: fuzz test-sanitize

# One build serves both targets. It is also where clang sees every source.
FUZZ_BUILD := CC=clang BUILD=build/fuzz SANITIZE=1 CFLAGS="-O1 -g -fsanitize=fuzzer-no-link"

$(BUILD)/fuzz_model: $(call objects,$(wildcard tests/fuzz/*.c)) $(BUILD)/libaotc.a
	$(call SAY,LINK) $(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

# The tests of the other formats write the models that seed them.
build/fuzz/test-files: | $(BUILD)/aotc python
	@mkdir -p $(@D)
	$(PYTEST) --basetemp=$@ tests/tflite tests/caffe tests/nam

fuzz: python build/fuzz/test-files ## Fuzz the compiler with libFuzzer; the corpus and any findings stay in build/fuzz
	@tools/packages.sh install build fuzz
	@$(MAKE) --no-print-directory $(PARALLEL) $(FUZZ_BUILD) build/fuzz/fuzz_model
	@$(PYTHON) -m tests.fuzz.seeds build/fuzz/corpus build/fuzz/test-files
	build/fuzz/fuzz_model -max_len=65536 -timeout=120 -max_total_time=60 -rss_limit_mb=4096 -artifact_prefix=build/fuzz/ -verbosity=0 \
	    -print_final_stats=1 $(FUZZ) build/fuzz/corpus/$(FORMAT)

test-sanitize: test-packages python ## Run the unit tests, and compile models, with aotc under ASan and UBSan
	@tools/packages.sh install fuzz
	@$(MAKE) --no-print-directory $(PARALLEL) $(FUZZ_BUILD) build/fuzz/aotc test-unit
	$(subst $(BUILD)/aotc,build/fuzz/aotc,$(PYTEST)) -m '' tests/end_to_end tests/models \
	    -k 'pitfalls or user_rules or passes_the_verifier'
