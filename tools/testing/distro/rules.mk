# SPDX-License-Identifier: GPL-2.0-or-later
# make test-packages: each stage uses what the one before left. ARGS= picks some of them.
.PHONY: test-packages

test-packages:
	@tools/testing/packages test-packages
	@for stage in $(or $(ARGS),build chroot boot purge); do \
		MAKEFLAGS= tools/testing/run-unittests tools/testing/distro/$${stage}_test.py || exit; \
	done
