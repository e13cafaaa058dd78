# SPDX-License-Identifier: GPL-2.0-or-later

# kernel.h stands for all of these, which are therefore empty.
SHIMMED := crypto/algapi crypto/hash net/ipv6 $(addprefix linux/,bvec crc32c ctype fs hashtable \
	in in6 inet list minmax module mutex random uio workqueue)

build/shim: tools/testing/shim/rules.mk
	$(Q)mkdir -p $@/crypto $@/linux $@/net && cd $@ && touch $(SHIMMED:=.h) .
