# The Python package: as pip builds it, and in place for the tests.

.PHONY: wheel standalone python-package test-wheel bench-python

wheel: python ## Build the Python package's wheel and source distribution in build/dist
	@tools/packages.sh install build python
	$(PYTHON) -m build --outdir $(BUILD)/dist .

# What the wheel carries: a program that needs only the C library, and the notices of the libraries inside it.
standalone: $(BUILD)/standalone/aotc
	@for notice in $(wildcard $(patsubst %,/usr/share/doc/%/copyright,liblua5.4-dev libprotobuf-c-dev zlib1g-dev)); do \
	    cp $$notice $(<D)/$$(basename $${notice%-dev/*}).copyright; done

# $(call archive,-lNAME): the library's static archive, or the flag itself where there is none.
archive = $(firstword $(wildcard $(patsubst -L%,%/lib$(1:-l%=%).a,$(filter -L%,$(LIBRARIES))) \
                                 $(shell $(CC) -print-file-name=lib$(1:-l%=%).a)) $(1))
ARCHIVES = $(foreach flag,$(LIBRARIES),$(if $(filter-out -lm -ldl,$(filter -l%,$(flag))),$(call archive,$(flag)),$(flag)))

$(BUILD)/standalone/aotc: $(call objects,$(COMMAND_SOURCES)) $(BUILD)/libaotc.a
	@mkdir -p $(@D)
	$(call SAY,LINK) $(LINK) -o $@ $^ $(ARCHIVES)

PACKAGE := $(BUILD)/python/aotc
PYTHON_HEADERS = -isystem $(shell $(PYTHON3) -c "import sysconfig; print(sysconfig.get_path('include'))")

python-package: $(BUILD)/aotc $(PACKAGE)/_call.abi3.so
	@mkdir -p $(PACKAGE)/bin && ln -sf $(abspath $<) $(PACKAGE)/bin/aotc
	@rm -f $(PACKAGE)/*.py && ln -s $(abspath $(wildcard python/aotc/*.py)) $(PACKAGE)

$(PACKAGE)/_call.abi3.so: python/aotc/_call.c | python
	@mkdir -p $(@D)
	$(call SAY,CC) $(CC) -std=c11 -O2 -shared -fPIC $(PYTHON_HEADERS) $(WARNINGS) -o $@ $<

test-python test-wide: python-package

test-wheel: test-packages python-bench python-package ## Install the package with pip, in each way, and use it
	$(PYTEST) -m wheel tests/python $(TESTS)

bench-python: python python-package ## Measure what a call from Python costs beyond one from C
	PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench.python_call
