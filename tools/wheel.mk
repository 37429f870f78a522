# The Python package: as pip builds it, and in place for the tests.

.PHONY: wheel wheel-windows package-parts windows-parts python-package test-wheel bench-python

wheel: python ## Build the Python package's wheel and source distribution in build/dist
	@tools/packages.sh install build python
	$(PYTHON) -m build --outdir $(BUILD)/dist .

wheel-windows: python ## Cross-compile the wheel for Windows; WINDOWS_PYTHON names the folder of a Python for it
	@test -f "$(WINDOWS_PYTHON)/libs/python3.lib" || { echo "WINDOWS_PYTHON must name a Python for Windows" >&2; exit 1; }
	WINDOWS_PYTHON="$(abspath $(WINDOWS_PYTHON))" $(PYTHON) -m build --outdir $(BUILD)/dist .

# What setup.py adds to the package: a program that needs only the C library, and the notices of the libraries in it.
NOTICES = $(wildcard $(patsubst %,/usr/share/doc/%/copyright,liblua5.4-dev libprotobuf-c-dev zlib1g-dev libjansson-dev))
COPY_NOTICES = for notice in $(NOTICES); do cp $$notice $(BUILD)/$@/bin/$$(basename $${notice%-dev/*}).copyright; done

package-parts: $(BUILD)/package-parts/bin/aotc
	@$(COPY_NOTICES)

windows-parts: windows
	@mkdir -p $(BUILD)/$@/bin && cp $(WINDOWS)/aotc.exe $(BUILD)/$@/bin && $(COPY_NOTICES)
	$(MINGW)gcc -O2 -shared -isystem "$(WINDOWS_PYTHON)/include" -o $(BUILD)/$@/_call.pyd python/aotc/_call.c \
	    "$(WINDOWS_PYTHON)/libs/python3.lib"

# $(call archive,-lNAME): the library's static archive, or the flag itself where there is none.
archive = $(firstword $(wildcard $(patsubst -L%,%/lib$(1:-l%=%).a,$(filter -L%,$(LIBRARIES))) \
                                 $(shell $(CC) -print-file-name=lib$(1:-l%=%).a)) $(1))
ARCHIVES = $(foreach flag,$(LIBRARIES),$(if $(filter-out -lm -ldl,$(filter -l%,$(flag))),$(call archive,$(flag)),$(flag)))

$(BUILD)/package-parts/bin/aotc: $(call objects,$(COMMAND_SOURCES)) $(BUILD)/libaotc.a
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
