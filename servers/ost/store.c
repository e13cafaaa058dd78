// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "servers/common/log.h"
#include "servers/ost/store.h"

#define OBJECTS "objects"
#define CLEAN "clean"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define OBJECT_FLAGS (O_RDWR | O_NOATIME | O_CLOEXEC)
#define DIRECTORY_NAME_SIZE 9

static void directory_name(unsigned int directory, char name[DIRECTORY_NAME_SIZE])
{
	snprintf(name, DIRECTORY_NAME_SIZE, "%02x", directory);
}

/* Files made one after another share a directory, and so the syncs of that directory. */
unsigned int weft_store_directory_of(const struct weft_object_id *id)
{
	return (le64_to_cpu(id->ino) >> 6) % WEFT_STORE_DIRECTORIES;
}

void weft_store_path(const struct weft_object_id *id, char path[WEFT_OBJECT_PATH_SIZE])
{
	snprintf(path, WEFT_OBJECT_PATH_SIZE, "%02x/%llx.%x.%x.%x", weft_store_directory_of(id),
		 le64_to_cpu(id->ino), le32_to_cpu(id->generation), le16_to_cpu(id->component),
		 le16_to_cpu(id->stripe));
}

int weft_store_open_directory(const struct weft_store *store, unsigned int directory)
{
	char name[DIRECTORY_NAME_SIZE];
	int fd;

	directory_name(directory, name);
	fd = openat(store->objects, name, DIRECTORY_FLAGS);
	if (fd < 0)
		return -errno;
	return fd;
}

static int make_directories(struct weft_store *store)
{
	char name[DIRECTORY_NAME_SIZE];
	unsigned int i;

	if (mkdirat(store->top, OBJECTS, 0700))
		return -errno;
	store->objects = openat(store->top, OBJECTS, DIRECTORY_FLAGS);
	if (store->objects < 0)
		return -errno;
	for (i = 0; i < WEFT_STORE_DIRECTORIES; i++) {
		directory_name(i, name);
		if (mkdirat(store->objects, name, 0700))
			return -errno;
	}
	return fsync(store->objects) || fsync(store->top) ? -errno : 0;
}

int weft_store_format(const char *path)
{
	struct weft_store store = { .top = open(path, DIRECTORY_FLAGS), .objects = -1 };
	int error = store.top < 0 ? -errno : make_directories(&store);

	weft_store_close(&store, !error);
	return error ? weft_fail(error, "cannot format %s: %s", path, strerror(-error)) : 0;
}

int weft_store_open(struct weft_store *store, const char *path)
{
	struct statfs disk;
	int error;

	store->top = open(path, DIRECTORY_FLAGS);
	store->objects = store->top < 0 ? -1 : openat(store->top, OBJECTS, DIRECTORY_FLAGS);
	if (store->objects < 0 || fstatfs(store->objects, &disk))
		goto fail;
	store->in_memory = disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC;

	/* A weftd that was killed leaves writes in the page cache, where readers would see them. */
	store->crashed = unlinkat(store->top, CLEAN, 0);
	if (store->crashed ? errno != ENOENT || syncfs(store->objects) : fsync(store->top))
		goto fail;
	return 0;
fail:
	error = -errno;
	weft_store_close(store, false);
	return weft_fail(error, "cannot open %s/" OBJECTS ": %s", path, strerror(-error));
}

void weft_store_close(struct weft_store *store, bool clean)
{
	/* If this fails or is lost, the next start only takes longer. */
	if (clean)
		mknodat(store->top, CLEAN, S_IFREG | 0600, 0);
	if (store->objects >= 0)
		close(store->objects);
	if (store->top >= 0)
		close(store->top);
}

int weft_store_open_object(const struct weft_store *store, const struct weft_object_id *id,
			   enum weft_open_mode mode, struct weft_object_file *file)
{
	struct open_how how = { .flags = OBJECT_FLAGS, .resolve = RESOLVE_CACHED };
	char path[WEFT_OBJECT_PATH_SIZE];
	struct stat status;
	int fd;

	weft_store_path(id, path);
	if (mode == WEFT_OPEN_CREATE) {
		fd = openat(store->objects, path, OBJECT_FLAGS | O_CREAT | O_EXCL, 0600);
		if (fd >= 0) {
			*file = (struct weft_object_file){ .fd = fd, .created = true };
			return 0;
		}
		if (errno != EEXIST)
			return -errno;
	}
	if (mode == WEFT_OPEN_CACHED)
		fd = syscall(SYS_openat2, store->objects, path, &how, sizeof(how));
	else
		fd = openat(store->objects, path, OBJECT_FLAGS);
	if (fd < 0)
		return -errno;
	if (fstat(fd, &status)) {
		close(fd);
		return -EIO;
	}
	*file = (struct weft_object_file){ .fd = fd, .size = status.st_size };
	return 0;
}

int weft_store_remove(const struct weft_store *store, const struct weft_object_id *id)
{
	char path[WEFT_OBJECT_PATH_SIZE];

	weft_store_path(id, path);
	return unlinkat(store->objects, path, 0) && errno != ENOENT ? -errno : 0;
}

int weft_store_stamp(int fd)
{
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };

	clock_gettime(CLOCK_REALTIME, &times[1]);
	return futimens(fd, times) ? -errno : 0;
}

static int allocate(int fd, int mode, uint64_t offset, uint64_t length)
{
	return length && fallocate(fd, mode | FALLOC_FL_KEEP_SIZE, offset, length) ? -errno : 0;
}

static int punch(int fd, uint64_t size, uint64_t offset, uint64_t length)
{
	int error;

	if (offset >= INT64_MAX)
		return 0;
	/* Blocks may lie past the end, so try all of the range before only what holds data. */
	error = allocate(fd, FALLOC_FL_PUNCH_HOLE, offset, MIN(length, INT64_MAX - offset));
	if (error != -EFBIG)
		return error;
	if (offset >= size)
		return 0;
	return allocate(fd, FALLOC_FL_PUNCH_HOLE, offset, MIN(length, size - offset));
}

int weft_store_change(int fd, uint64_t size, enum weft_opcode opcode, uint64_t offset,
		      uint64_t length)
{
	int error = 0;

	if (opcode == WEFT_OP_ALLOCATE)
		error = allocate(fd, 0, offset, length);
	else if (opcode == WEFT_OP_PUNCH)
		error = punch(fd, size, offset, length);
	else if (offset <= size)
		error = ftruncate(fd, offset) ? -errno : 0;
	else /* only what was allocated past the end is left to give back, if the disk can */
		punch(fd, size, offset, UINT64_MAX);
	return error ?: weft_store_stamp(fd);
}

int weft_store_describe(int fd, enum weft_opcode opcode, uint64_t offset,
			struct weft_object_info *info)
{
	uint64_t found = opcode == WEFT_OP_SEEK_HOLE ? offset : WEFT_NO_DATA;
	struct stat status = {};

	if (fd >= 0 && fstat(fd, &status))
		return -errno;
	if ((opcode == WEFT_OP_SEEK_DATA || opcode == WEFT_OP_SEEK_HOLE) &&
	    offset < (uint64_t)status.st_size) {
		off_t place =
			lseek(fd, offset, opcode == WEFT_OP_SEEK_DATA ? SEEK_DATA : SEEK_HOLE);

		if (place >= 0)
			found = place;
		else if (errno != ENXIO)
			return -errno;
	}
	*info = (struct weft_object_info){
		.size = cpu_to_le64(status.st_size),
		.blocks = cpu_to_le64(status.st_blocks),
		.found = cpu_to_le64(found),
		.mtime.seconds = cpu_to_le64(status.st_mtim.tv_sec),
		.mtime.nanoseconds = cpu_to_le32(status.st_mtim.tv_nsec),
		.flags = cpu_to_le32(fd >= 0 ? WEFT_OBJECT_EXISTS : 0),
	};
	return 0;
}
