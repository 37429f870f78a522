# The Python environment of the tests, the linters and the benchmark. VENV names a ready one, which is left as it is.

.PHONY: python python-bench

PYTHON3 ?= python3
PYTHON = $(or $(VENV),build/venv)/bin/python

python: $(if $(VENV),,build/venv/test.installed)
python-bench: python $(if $(VENV),,build/venv/bench.installed)

build/venv/pyvenv.cfg:
	@PYTHON3="$(PYTHON3)" tools/packages.sh install python
	$(PYTHON3) -m venv build/venv

build/venv/%.installed: tools/requirements/%.txt | build/venv/pyvenv.cfg
	@echo "Installing the Python packages of $< into build/venv"
	@$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile --retries 8 -r $<
	@touch $@

# One pip at a time.
build/venv/bench.installed: | build/venv/test.installed
