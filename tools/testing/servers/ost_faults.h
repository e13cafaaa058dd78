/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts, holds back and fails an OST's syncs, and slows its reads, through the linker's --wrap. */
#ifndef TESTING_OST_FAULTS_H
#define TESTING_OST_FAULTS_H

#include <stdatomic.h>

#include "servers/ost/direct.h"
#include "servers/ost/sync.h"

struct sync_faults {
	atomic_bool held; /* no sync ends */
	atomic_int error; /* for the next one only, as the kernel does */
	atomic_uint begun, ended;
};

extern struct faults {
	struct sync_faults files, directories;
	atomic_uint joins; /* of a group commit */
	atomic_uint whole_disk_syncs;
	atomic_uint ring_completions;
	atomic_uint large_read_ms, large_reads, most_large_reads; /* at the disk together */
} faults;

int __real_fsync(int fd);
int __real_fdatasync(int fd);
int __real_syncfs(int fd);
bool __real_weft_io_advance(struct weft_io *io, ssize_t result);
void __real_weft_sync_join(struct weft_sync *sync, struct weft_io *waiter);
void __real_weft_direct_read(const struct weft_store *store, const struct weft_object_id *id,
			     struct weft_io *io);

void wait_for_count(atomic_uint *counter, unsigned int count);
/* From now on, as in a container whose seccomp profile does. */
void forbid_io_uring(void);
/* A tmpfs that only this process sees. Before any thread starts. */
void mount_private_tmpfs(const char *path, const char *options);

#endif
