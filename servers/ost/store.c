// SPDX-License-Identifier: GPL-2.0-or-later
#include <dirent.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "servers/common/log.h"
#include "servers/ost/store.h"
#include "servers/ost/sums.h"

#define OBJECTS "objects"
#define CLEAN "clean"
#define SUMS ".sum"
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
	if (weft_is_own_file(id)) {
		snprintf(path, WEFT_OBJECT_PATH_SIZE, "../%s",
			 le16_to_cpu(id->stripe) == WEFT_OWN_LEDGER ? WEFT_LEDGER_FILE :
								      WEFT_FENCE_FILE);
		return;
	}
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

static void sums_path(const struct weft_object_id *id, char path[WEFT_OBJECT_PATH_SIZE])
{
	weft_store_path(id, path);
	memcpy(path + strlen(path), SUMS, sizeof(SUMS));
}

/* Returns the descriptor. */
static int open_existing(const struct weft_store *store, const char *path, enum weft_open_mode mode,
			 uint64_t *size)
{
	struct open_how how = { .flags = OBJECT_FLAGS, .resolve = RESOLVE_CACHED };
	int fd = mode == WEFT_OPEN_CACHED ?
			 syscall(SYS_openat2, store->objects, path, &how, sizeof(how)) :
			 openat(store->objects, path, OBJECT_FLAGS);
	struct stat status;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status)) {
		close(fd);
		return -EIO;
	}
	*size = status.st_size;
	return fd;
}

static int open_sums(const struct weft_store *store, const struct weft_object_id *id,
		     enum weft_open_mode mode, struct weft_object_file *file)
{
	char path[WEFT_OBJECT_PATH_SIZE];
	uint64_t size = 0;
	int fd;

	sums_path(id, path);
	fd = open_existing(store, path, mode, &size);
	file->sums = MAX(fd, -1);
	file->nr_sums = size / sizeof(struct weft_sum);
	if (fd >= 0 || fd == -ENOENT)
		return 0;
	weft_store_close_object(file);
	return fd;
}

int weft_store_open_object(const struct weft_store *store, const struct weft_object_id *id,
			   enum weft_open_mode mode, struct weft_object_file *file)
{
	char path[WEFT_OBJECT_PATH_SIZE];
	uint64_t size = 0;
	int fd = -EEXIST;

	*file = WEFT_NO_FILE;
	weft_store_path(id, path);
	if (mode == WEFT_OPEN_CREATE) {
		fd = openat(store->objects, path, OBJECT_FLAGS | O_CREAT | O_EXCL, 0600);
		fd = fd < 0 ? -errno : fd;
		file->created = fd >= 0;
	}
	if (fd == -EEXIST)
		fd = open_existing(store, path, mode, &size);
	if (fd < 0)
		return fd;
	file->fd = fd;
	file->size = size;
	/* Even for a new one: the sums of an object that was lost show what is missing. */
	return open_sums(store, id, mode, file);
}

int weft_store_open_direct(const struct weft_store *store, const struct weft_object_id *id)
{
	char path[WEFT_OBJECT_PATH_SIZE];
	int fd;

	weft_store_path(id, path);
	fd = openat(store->objects, path, OBJECT_FLAGS | O_DIRECT);
	if (fd < 0)
		return -errno;
	return fd;
}

void weft_store_close_object(struct weft_object_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	if (file->sums >= 0)
		close(file->sums);
	*file = WEFT_NO_FILE;
}

int weft_store_create_sums(const struct weft_store *store, const struct weft_object_id *id,
			   struct weft_object_file *file)
{
	char path[WEFT_OBJECT_PATH_SIZE];
	int fd, none = -1;

	if (file->sums >= 0)
		return 0;
	sums_path(id, path);
	fd = openat(store->objects, path, OBJECT_FLAGS | O_CREAT, 0600);
	if (fd < 0)
		return -errno;
	if (!atomic_compare_exchange_strong(&file->sums, &none, fd))
		close(fd);
	return 0;
}

/* Whether this is what an object in that directory would be called. */
static bool parse_name(const char *name, unsigned int directory, struct weft_object_id *id)
{
	unsigned int generation, component, stripe;
	char path[WEFT_OBJECT_PATH_SIZE];
	unsigned long long ino;

	if (sscanf(name, "%16llx.%8x.%4x.%4x", &ino, &generation, &component, &stripe) != 4)
		return false;
	*id = (struct weft_object_id){ cpu_to_le64(ino), cpu_to_le32(generation),
				       cpu_to_le16(component), cpu_to_le16(stripe) };
	weft_store_path(id, path);
	return weft_store_directory_of(id) == directory && !strcmp(strchr(path, '/') + 1, name);
}

int weft_store_list(const struct weft_store *store, struct weft_object_cursor *cursor,
		    struct weft_object_id *ids, size_t room)
{
	unsigned int number = le32_to_cpu(cursor->directory);
	int fd = weft_store_open_directory(store, number), error = 0;
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	size_t count = 0;

	if (!directory) {
		if (fd >= 0)
			close(fd);
		return -EIO;
	}
	seekdir(directory, le64_to_cpu(cursor->position));
	do {
		errno = 0;
		/* cppcheck-suppress readdirCalled */
		entry = readdir(directory);
		error = entry ? 0 : -errno;
		count += entry && parse_name(entry->d_name, number, &ids[count]);
	} while (entry && count < room);
	cursor->position = cpu_to_le64(entry ? telldir(directory) : 0);
	cursor->directory = cpu_to_le32(number + !entry);
	cursor->ended = cpu_to_le32(number + !entry == WEFT_STORE_DIRECTORIES);
	closedir(directory);
	return error ?: (int)count;
}

int weft_store_move(const struct weft_store *store, const struct weft_object_id *from,
		    const struct weft_object_id *to)
{
	char old[WEFT_OBJECT_PATH_SIZE], new[WEFT_OBJECT_PATH_SIZE];

	weft_store_path(from, old);
	weft_store_path(to, new);
	if (renameat2(store->objects, old, store->objects, new, RENAME_NOREPLACE) &&
	    errno != ENOENT)
		return -errno;
	sums_path(from, old);
	sums_path(to, new);
	if (renameat(store->objects, old, store->objects, new) && errno != ENOENT)
		return -errno;
	return syncfs(store->objects) ? -errno : 0;
}

int weft_store_remove(const struct weft_store *store, const struct weft_object_id *id)
{
	char path[WEFT_OBJECT_PATH_SIZE];

	sums_path(id, path);
	if (unlinkat(store->objects, path, 0) && errno != ENOENT)
		return -errno;
	weft_store_path(id, path);
	return unlinkat(store->objects, path, 0) && errno != ENOENT ? -errno : 0;
}

/* tmpfs has no map, and seeks take its preallocated pages for holes. Only their number is known. */
static bool has_pages(int fd, uint64_t start, uint64_t end)
{
	struct stat status;

	return lseek(fd, start, SEEK_HOLE) >= (off_t)end ||
	       (!fstat(fd, &status) && (uint64_t)status.st_blocks * 512 >= end);
}

bool weft_store_has_blocks(int fd, uint64_t start, uint64_t end)
{
	uint64_t room[(sizeof(struct fiemap) + sizeof(struct fiemap_extent)) / 8];
	struct fiemap *map = (struct fiemap *)room;

	while (start < end) {
		*map = (struct fiemap){ .fm_start = start,
					.fm_length = end - start,
					.fm_extent_count = 1 };
		if (ioctl(fd, FS_IOC_FIEMAP, map))
			return has_pages(fd, start, end);
		if (!map->fm_mapped_extents || map->fm_extents->fe_logical > start)
			return false;
		start = map->fm_extents->fe_logical + map->fm_extents->fe_length;
	}
	return true;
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
