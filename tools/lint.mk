# Formatters and linters.

.PHONY: lint lint-floors lint-format lint-c lint-lua lint-python lint-packages format

C_FOLDERS := ir frontend script kernels passes emit runtime_min driver python tools tests bench examples
FORMATTED = $(foreach pattern,*.c *.h *.cpp,$(call find,$(C_FOLDERS),$(pattern)))

# FILES narrows clang-tidy to some sources. Programs that include generated code are checked by the tests that build them.
FILES ?= $(LIBRARY_SOURCES) $(COMMAND_SOURCES) $(UNIT_SOURCES) $(UNIT_SUPPORT) $(wildcard tools/*.c tests/fuzz/*.c)

lint: lint-floors lint-format lint-lua lint-python lint-c ## Run clang-format, luacheck, ruff, mypy and clang-tidy, and check the includes

lint-packages:
	@tools/packages.sh install lint

lint-floors:
	@tools/floors.sh

lint-format: lint-packages
	@clang-format --dry-run --Werror $(FORMATTED)

lint-c: $(addprefix tidy/,$(FILES))

tidy/%: lint-packages $(SCHEMAS:=.h)
	@clang-tidy --quiet $* -- $(LANGUAGE) -fno-caret-diagnostics

lint-lua: lint-packages
	@luacheck --quiet .

lint-python: python
	@$(PYTHON) -m ruff format --quiet --check .
	@$(PYTHON) -m ruff check --quiet .
	@$(PYTHON) -m mypy

format: lint-packages python ## Format the C and the Python
	@clang-format -i $(FORMATTED)
	@$(PYTHON) -m ruff check --quiet --select I --fix .
	@$(PYTHON) -m ruff format --quiet .
