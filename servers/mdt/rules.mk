# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += mdt
mdt.sources := $(wildcard servers/mdt/*.c)
mdt.libraries := common dump
mdt.packages := rocksdb libsodium

# glibc's allocator costs an MDT a tenth of its time. The sanitizers bring their own.
mdt.ldflags = $(if $(VARIANT),,-ljemalloc)
