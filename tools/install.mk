# Installing and packaging. Other .mk files add to INSTALL_HEADERS and INSTALL_LIBRARIES.

.PHONY: install uninstall dist deb

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/^.define [A-Z]*_VERSION "\(.*\)"/\1/p' $(INSTALL_HEADERS) driver/*.h | head -n 1)

# Each installed file, as SOURCE:PLACE below the prefix. Nothing in them depends on the prefix, so the tree can move.
INSTALLED = $(BUILD)/aotc:bin/aotc \
    $(foreach file,$(INSTALL_HEADERS),$(file):include/$(notdir $(file))) \
    $(foreach file,$(INSTALL_LIBRARIES),$(file):lib/$(notdir $(file))) \
    $(foreach name,aotc.pc aotc_rt.pc,$(BUILD)/packaging/$(name):lib/pkgconfig/$(name)) \
    packaging/aotc-config.cmake:lib/cmake/aotc/aotc-config.cmake \
    $(BUILD)/packaging/aotc-config-version.cmake:lib/cmake/aotc/aotc-config-version.cmake \
    $(BUILD)/packaging/aotc.1:share/man/man1/aotc.1 \
    packaging/aotc.bash:share/bash-completion/completions/aotc \
    packaging/aotc.zsh:share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_aotc \
    LICENSE:share/doc/aotc/copyright \
    $(foreach file,$(wildcard README.md docs/*.*) $(EXAMPLE_FILES),$(file):share/doc/aotc/$(file))
EXAMPLE_FILES = $(wildcard examples/*.md examples/*/*.* examples/*/Makefile)
INSTALL_SOURCES = $(foreach pair,$(INSTALLED),$(firstword $(subst :, ,$(pair))))

install: $$(INSTALL_SOURCES) ## Install below PREFIX (and DESTDIR)
	@set -e; umask 022; for pair in $(INSTALLED); do \
	    place="$(DESTDIR)$(PREFIX)/$${pair#*:}"; mkdir -p "$${place%/*}"; \
	    case $${pair#*:} in bin/*) mode=755;; *) mode=644;; esac; install -m $$mode "$${pair%%:*}" "$$place"; done
	@echo "Installed aotc $(VERSION) below $(DESTDIR)$(PREFIX)"

uninstall: ## Remove what `make install` put there
	@for pair in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done
	@rm -rf "$(DESTDIR)$(PREFIX)/share/doc/aotc" "$(DESTDIR)$(PREFIX)/lib/cmake/aotc"

$(BUILD)/packaging/aotc.1: packaging/manual.sh $(BUILD)/aotc
	@mkdir -p $(@D)
	$(call SAY,MAN) $^ > $@

$(BUILD)/packaging/%: packaging/%.in $(BUILD)/aotc
	@mkdir -p $(@D)
	@sed 's|@VERSION@|$(VERSION)|; s|@LIBRARIES@|$(LIBRARIES)|' $< > $@

dist: ## Pack the latest commit as build/aotc-VERSION.tar.gz
	@mkdir -p $(BUILD)
	git archive --prefix=aotc-$(VERSION)/ -o $(BUILD)/aotc-$(VERSION).tar.gz HEAD

deb: ## Build a Debian package in build/
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory $(PARALLEL) install $(BUILD)/packaging/control PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/aotc
	@packaging/deb.sh $(BUILD)/deb $(BUILD)/packaging/control $(BUILD)
