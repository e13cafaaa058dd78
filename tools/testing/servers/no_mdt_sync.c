// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a weftd whose MDT answers without a sync, to show that the power drill notices. */
#include <rocksdb/c.h>

__typeof__(rocksdb_flush_wal) __real_rocksdb_flush_wal, __wrap_rocksdb_flush_wal;

void __wrap_rocksdb_flush_wal(rocksdb_t *db, unsigned char sync, char **error)
{
	(void)sync;
	__real_rocksdb_flush_wal(db, 0, error);
}
