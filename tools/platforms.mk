# The generated code on other platforms. It needs cross-compilers, wine and node, which `make test` does not.

.PHONY: test-platforms

test-platforms: $(BUILD)/aotc python ## Build and run generated code for RISC-V, Windows, WebAssembly, tcc and others
	@tools/packages.sh install test platforms
	$(PYTEST) -m platforms tests/platforms $(TESTS)
