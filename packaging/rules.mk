# SPDX-License-Identifier: GPL-2.0-or-later
# Packages are built from the files that git tracks, as they are in the working tree.
.PHONY: install-dkms deb rpm version

WEFT_VERSION := $(shell sed -n 's/.*WEFT_VERSION "\(.*\)"/\1/p' include/weft/version.h)
RELEASE := weft-$(WEFT_VERSION)
DKMS_TREE = $(DESTDIR)/usr/src/$(RELEASE)
archive = git ls-files -z | tar -c --null -T - --transform 's|^|$(RELEASE)/|S'

version:
	@echo $(WEFT_VERSION)

install-dkms:
	find Kbuild dkms.conf include kmod lnetlike/kernel -type f ! -name '*_test.c' \
		-exec install -D -m 644 {} $(DKMS_TREE)/{} \;
	sed -i 's/#MODULE_VERSION#/$(WEFT_VERSION)/' $(DKMS_TREE)/dkms.conf

deb:
	@tools/testing/packages deb
	rm -rf build/deb && mkdir -p build/deb
	$(archive) | tar -xC build/deb
	cd build/deb/$(RELEASE) && MAKEFLAGS= dpkg-buildpackage --no-sign

# On Debian, rpm's database knows nothing of what is installed.
on_debian = $(wildcard /etc/debian_version)

rpm:
	@$(if $(on_debian),tools/testing/packages rpm)
	rm -rf build/rpm && mkdir -p build/rpm/SOURCES
	$(archive) -zf build/rpm/SOURCES/$(RELEASE).tar.gz
	sed 's/@VERSION@/$(WEFT_VERSION)/' packaging/weft.spec >build/rpm/weft.spec
	MAKEFLAGS= rpmbuild -ba $(if $(on_debian),--nodeps) -D '_topdir $(CURDIR)/build/rpm' \
		build/rpm/weft.spec
