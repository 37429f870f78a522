# The tests. MODELS names folders of real models, separated by `:`; TESTS passes words on to pytest.

.PHONY: test test-unit test-python test-wide test-packages soak

TEST_ENVIRONMENT = AOTC=$(BUILD)/aotc MODELS=$(MODELS) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST = $(TEST_ENVIRONMENT) $(PYTHON) -m pytest -q -n $(JOBS) --dist worksteal

test: test-packages ## Run the tests, after installing what they need
	@$(MAKE) --no-print-directory $(PARALLEL) $(BUILD)/aotc test-unit python
	@$(MAKE) --no-print-directory test-python

test-packages:
	@tools/packages.sh install build test

test-unit: $(UNIT_TESTS:=.run) ## Run only the C unit tests

$(BUILD)/tests/%.run: $(BUILD)/tests/% always
	@if $< > $<.log 2>&1; then echo "$*: $$(grep -c '^\[       OK' $<.log) passed, 0 failed"; else cat $<.log; exit 1; fi

test-python: $(BUILD)/aotc python
	$(PYTEST) $(TESTS)

test-wide: test-packages $(BUILD)/aotc libraries python ## Run the longer sweeps, and the models in MODELS
	@tools/packages.sh install examples browser
	$(PYTEST) -m wide $(TESTS)

SOAK_FLAGS = --jobs $(JOBS) $(if $(SEED),--seed $(SEED)) $(if $(MINUTES),--minutes $(MINUTES)) \
             $(if $(GRAPHS),--graphs $(GRAPHS)) $(if $(REPEAT),--repeat $(REPEAT)) $(SOAK)

soak: test-packages $(BUILD)/aotc python ## Try random graphs from fresh seeds, for MINUTES=10 or for GRAPHS=N
	@$(TEST_ENVIRONMENT) $(PYTHON) -m tests.differential $(SOAK_FLAGS)
