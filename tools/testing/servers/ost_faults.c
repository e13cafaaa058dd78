// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/testing/servers/ost_faults.h"
#include "tools/testing/servers/socketless.h"

struct faults faults;

static int sync_with_faults(int fd, int (*real)(int fd))
{
	struct stat status;
	struct sync_faults *kind = !fstat(fd, &status) && S_ISDIR(status.st_mode) ?
					   &faults.directories :
					   &faults.files;

	kind->begun++;
	while (kind->held)
		usleep(1000);
	kind->ended++;
	errno = atomic_exchange(&kind->error, 0);
	return errno ? -1 : real(fd);
}

int __wrap_fsync(int fd)
{
	return sync_with_faults(fd, __real_fsync);
}

int __wrap_fdatasync(int fd)
{
	return sync_with_faults(fd, __real_fdatasync);
}

int __wrap_syncfs(int fd)
{
	faults.whole_disk_syncs++;
	return __real_syncfs(fd);
}

/* Only the ring's calls come here. It holds a sync back by making it again and again. */
bool __wrap_weft_io_advance(struct weft_io *io, ssize_t result)
{
	faults.ring_completions++;
	if (io->kind != WEFT_IO_SYNC && io->kind != WEFT_IO_SYNC_DATA)
		return __real_weft_io_advance(io, result);
	if (!io->offset++)
		faults.files.begun++;
	if (faults.files.held) {
		usleep(1000);
		return true;
	}
	faults.files.ended++;
	return __real_weft_io_advance(io, -atomic_exchange(&faults.files.error, 0) ?: result);
}

void __wrap_weft_sync_join(struct weft_sync *sync, struct weft_io *waiter)
{
	__real_weft_sync_join(sync, waiter);
	faults.joins++;
}

void __wrap_weft_direct_read(const struct weft_store *store, const struct weft_object_id *id,
			     struct weft_io *io)
{
	unsigned int now = ++faults.large_reads, most = faults.most_large_reads;

	while (most < now && !atomic_compare_exchange_weak(&faults.most_large_reads, &most, now))
		;
	usleep(faults.large_read_ms * 1000);
	__real_weft_direct_read(store, id, io);
	faults.large_reads--;
}

void wait_for_count(atomic_uint *counter, unsigned int count)
{
	uint64_t deadline = weft_now_ms() + 120000;

	while (*counter < count && weft_now_ms() < deadline)
		usleep(1000);
	assert_true(*counter >= count);
}

void forbid_io_uring(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(rules), rules };

	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void write_setting(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

void mount_private_tmpfs(const char *path, const char *options)
{
	char users[32], groups[32];

	snprintf(users, sizeof(users), "0 %u 1", getuid());
	snprintf(groups, sizeof(groups), "0 %u 1", getgid());
	if (unshare(CLONE_NEWNS)) {
		assert_int_equal(unshare(CLONE_NEWUSER | CLONE_NEWNS), 0);
		write_setting("/proc/self/setgroups", "deny");
		write_setting("/proc/self/uid_map", users);
		write_setting("/proc/self/gid_map", groups);
	}
	assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	assert_int_equal(mount("tmpfs", path, "tmpfs", 0, options), 0);
}
