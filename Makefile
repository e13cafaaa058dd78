# SPDX-License-Identifier: GPL-2.0-or-later
#
#   make                programs, manual pages, and modules for the running kernel or KVER=
#   make install        takes KVER=, DESTDIR= and PREFIX=
#   make deb | rpm      packages, in build/deb/ or build/rpm/
#   make programs       build/bin/
#   make san            build/san/bin/ and the cmocka tests in build/san/unit/, with ASan and UBSan
#   make modules        for KVER=, the headers in KDIR=, or a guest's KERNEL=6.1|6.12|debug
#   make demo | test | test-full | bench | fuzz    see Documentation/testing.rst; takes ARGS=
#   make clean
#
# Each directory declares what it builds in a rules.mk, with paths from the top of the tree:
#
#   LIBRARIES += wnet                               a static library
#   wnet.sources := $(wildcard lnetlike/user/*.c)
#   wnet.packages := nettle libisal                 pkg-config names
#
#   PROGRAMS += weftd                               build/bin/weftd
#   weftd.sources := servers/weftd.c
#   weftd.libraries := wnet                         their libraries and packages come along
#   weftd.install := $(SBINDIR)                     or BINDIR or MOUNTDIR; unset: not installed
#
#   wnet_test.libraries := wnet                     tools/testing/unit/wnet_test.c is found by name
#
# Libraries, programs and tests all take .sources, .libraries, .packages, .cflags and .ldflags.
# Documentation/man/NAME.N.rst becomes a manual page. Everything is compiled with _GNU_SOURCE.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
SBINDIR ?= $(PREFIX)/sbin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
# mount(8) looks for its helpers only here.
MOUNTDIR ?= /sbin

CFLAGS ?= -O2 -g
WERROR ?= -Werror
WEFT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -I. -pthread -Wall -Wextra $(WERROR)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all
.PHONY: all programs san man modules install install-programs install-modules clean
.PHONY: installable install-client install-server demo test test-full bench fuzz

# V=1 shows the commands.
Q := $(if $(V),,@)
say = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-7s %s\n' $1 $@)

LIBRARIES :=
PROGRAMS :=
FUZZERS :=
include $(filter-out build/%,$(wildcard */rules.mk */*/rules.mk tools/testing/*/rules.mk))

TESTS := $(basename $(notdir $(wildcard tools/testing/unit/*_test.c)))
$(foreach test,$(TESTS),$(eval $(test).sources += tools/testing/unit/$(test).c))
TESTS += $(FUZZERS)
$(foreach test,$(TESTS),$(eval $(test).packages += cmocka))

## Programs

libraries_of = $(sort $(foreach used,$($1.libraries),$(used) $(call libraries_of,$(used))))
inherited = $(foreach part,$1 $(call libraries_of,$1),$($(part).$2))
pkg_config = $(if $(strip $2),$(shell pkg-config $1 $(sort $2)))
objects_of = $(patsubst %.c,$2/obj/%.o,$(sort $($1.sources)))

# The templates take NAME, the output directory and, for programs, a directory inside that.
define object_rules
$(call objects_of,$1,$2): OWN_CFLAGS = $$($1.cflags) \
	$$(call pkg_config,--cflags,$$(call inherited,$1,packages))
-include $(patsubst %.o,%.d,$(call objects_of,$1,$2))
endef

define library_rules
$(call object_rules,$1,$2)
$2/lib/lib$1.a: $(call objects_of,$1,$2)
	$$(call say,AR)
	$(Q)mkdir -p $$(@D) && rm -f $$@ && $$(AR) rcs $$@ $$^
endef

define program_rules
$(call object_rules,$1,$2)
$2/$3/$1: $(call objects_of,$1,$2) $(patsubst %,$2/lib/lib%.a,$(call libraries_of,$1))
	$$(call say,LD)
	$(Q)mkdir -p $$(@D) && $$(CC) -pthread $$(CFLAGS) $$(VARIANT) $$(LDFLAGS) -o $$@ \
		-Wl,--start-group $$^ -Wl,--end-group $$(call inherited,$1,ldflags) \
		$$(call pkg_config,--libs,$$(call inherited,$1,packages))
endef

# A shared object takes its last user's flags. Tests go first, so programs need no test's packages.
define variant_rules
$1/obj/%.o: %.c
	$$(call say,CC)
	$(Q)mkdir -p $$(@D) && $$(CC) $$(WEFT_CFLAGS) $$(CPPFLAGS) $$(CFLAGS) $$(VARIANT) \
		$$(OWN_CFLAGS) -MMD -MP -c -o $$@ $$<
$(foreach name,$(TESTS),$(eval $(call program_rules,$(name),$1,unit)))
$(foreach name,$(LIBRARIES),$(eval $(call library_rules,$(name),$1)))
$(foreach name,$(PROGRAMS),$(eval $(call program_rules,$(name),$1,bin)))
endef

$(eval $(call variant_rules,build))
$(eval $(call variant_rules,build/san))
build/san/%: VARIANT := $(SANITIZE)
$(eval $(call variant_rules,build/fuzz))
build/fuzz/%: VARIANT := $(SANITIZE) -fsanitize=fuzzer -DWEFT_LIBFUZZER -w
build/fuzz/%: CC := clang

programs: $(LIBRARIES:%=build/lib/lib%.a) $(PROGRAMS:%=build/bin/%)
san: $(PROGRAMS:%=build/san/bin/%) $(TESTS:%=build/san/unit/%)

## Manual pages

PAGES := $(patsubst Documentation/%.rst,build/%,$(wildcard Documentation/man/*.rst))

man: $(PAGES)

build/man/%: Documentation/man/%.rst
	$(call say,MAN)
	$(Q)mkdir -p $(@D) && rst2man --halt=warning $< $@

## Modules

ifdef KERNEL
KDIR := $(or $(shell tools/testing/kernel $(KERNEL)),$(error No guest kernel $(KERNEL)))/build
KVER := $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' $(KDIR)/include/generated/utsrelease.h)
endif
KERNEL_CHOSEN := $(KVER)$(KDIR)
KVER ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KVER)/build
MODULE_TREE ?= build/modules/$(or $(KERNEL),$(KVER))
MODULE_SOURCES := $(abspath $(wildcard Kbuild include kmod lnetlike))

# Before Linux 6.13 kbuild writes beside the sources, so each kernel gets a tree of links to them.
# In a checkout that was copied, the old ones lead to the original.
modules:
	@test -d $(KDIR) || { echo "No kernel headers in $(KDIR): install them, or set KVER=" >&2; false; }
	$(Q)mkdir -p $(MODULE_TREE) && find $(MODULE_TREE) -type l \
		\( -xtype l -o ! -lname '$(CURDIR)/*' \) -delete
	$(Q)cp -rsn $(MODULE_SOURCES) $(MODULE_TREE)
	$(Q)$(MAKE) -C $(KDIR) M=$(abspath $(MODULE_TREE)) KCFLAGS="$(WERROR) $(KCFLAGS)" \
		$(OFED:%=KBUILD_EXTRA_SYMBOLS=%/Module.symvers) CONFIG_DEBUG_INFO_BTF_MODULES= modules

## Building and installing it all

all: programs man
install: install-programs

# A server needs no modules, and may have no kernel headers.
ifneq ($(KERNEL_CHOSEN)$(wildcard $(KDIR)),)
all: modules
install: install-modules
else
all install:
	@echo "Left out the client's modules: no kernel headers in $(KDIR) (KVER= picks a kernel)."
endif

define install_file
	install -D -m $1 -t $(DESTDIR)$3 $2

endef

INSTALLED := $(foreach name,$(PROGRAMS),$(if $($(name).install),build/bin/$(name)))
CLIENT_FILES := %/weft %/weft.1 %/mount.weft %/mount.weft.8 %/weft-umount.service

# With filter, the client's files. With filter-out, the servers'.
define install_part
	$(foreach file,$(call $1,$(CLIENT_FILES),$(INSTALLED)), \
		$(call install_file,755,$(file),$($(notdir $(file)).install)))
	$(foreach file,$(call $1,$(CLIENT_FILES),$(PAGES)), \
		$(call install_file,644,$(file),$(MANDIR)/man$(subst .,,$(suffix $(file)))))
	$(foreach file,$(call $1,$(CLIENT_FILES),$(wildcard packaging/bash-completion/*)), \
		$(call install_file,644,$(file),$(DATADIR)/bash-completion/completions))
	$(foreach file,$(call $1,$(CLIENT_FILES),$(wildcard packaging/prometheus/*)), \
		$(call install_file,644,$(file),$(DATADIR)/weft/prometheus))
	$(foreach file,$(call $1,$(CLIENT_FILES),$(wildcard packaging/systemd/*)), \
		$(call install_file,644,$(file),$(UNITDIR)))
endef

installable: $(INSTALLED) $(PAGES)
install-programs: install-client install-server

install-client: $(filter $(CLIENT_FILES),$(INSTALLED) $(PAGES))
	$(call install_part,filter)

install-server: $(filter-out $(CLIENT_FILES),$(INSTALLED) $(PAGES))
	$(call install_part,filter-out)
	sed -i 's|@SBINDIR@|$(SBINDIR)|' $(DESTDIR)$(UNITDIR)/weftd@.service

install-modules: modules
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(KVER)/updates \
		$(MODULE_TREE)/lnetlike/kernel/weftnet.ko $(MODULE_TREE)/kmod/weft.ko
	$(if $(DESTDIR),,depmod $(KVER))

clean:
	rm -rf build

## Trying it

demo bench fuzz test:
	@tools/testing/packages $@
	@tools/testing/run-$@ $(ARGS)

test-full:
	@tools/testing/packages test-full
	@tools/testing/run-test --full $(ARGS)
