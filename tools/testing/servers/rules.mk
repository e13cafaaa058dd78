# SPDX-License-Identifier: GPL-2.0-or-later

# These stand in for the transport, so they are linked ahead of it, not as a library.
SOCKETLESS := tools/testing/servers/socketless.c

mgt_test.sources := $(SOCKETLESS)
mgt_test.libraries := mgt

ost_test.sources := $(SOCKETLESS) $(wildcard tools/testing/servers/ost_*.c)
ost_test.libraries := ost
ost_test.ldflags := $(foreach name,fsync fdatasync syncfs weft_io_advance weft_sync_join \
	weft_direct_read, -Xlinker --wrap=$(name))

mdt_test.sources := tools/testing/servers/mdt_client.c
mdt_test.libraries := mdt

PROGRAMS += weftd-no-ost-sync
weftd-no-ost-sync.sources = $(weftd.sources) tools/testing/servers/no_ost_sync.c
weftd-no-ost-sync.libraries = $(weftd.libraries)
weftd-no-ost-sync.packages = $(weftd.packages)
weftd-no-ost-sync.ldflags := -Xlinker --wrap=weft_sync_join

PROGRAMS += weftd-no-mdt-sync
weftd-no-mdt-sync.sources = $(weftd.sources) tools/testing/servers/no_mdt_sync.c
weftd-no-mdt-sync.libraries = $(weftd.libraries)
weftd-no-mdt-sync.packages = $(weftd.packages)
weftd-no-mdt-sync.ldflags := -Xlinker --wrap=rocksdb_flush_wal
