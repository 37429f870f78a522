# The generated code, and aotc itself, on other platforms. They need cross-compilers, wine and node, which `make test` does not.

.PHONY: test-platforms

test-platforms: $(BUILD)/aotc python ## Build and run generated code for RISC-V, Windows, WebAssembly, tcc and others
	@tools/packages.sh install test platforms
	@$(MAKE) --no-print-directory windows CFLAGS=-O1
	$(PYTEST) -m platforms tests/platforms $(TESTS)
