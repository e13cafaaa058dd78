// SPDX-License-Identifier: GPL-2.0-or-later
/* Steps on files' contents. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "model.h"

/* No byte is zero, and no two steps' bytes are alike, so misplaced data shows. */
static const char *bytes_of(const struct step *step)
{
	static uint64_t words[MAX_LENGTH / 8] __attribute__((aligned(BLOCK)));
	size_t i;

	for (i = 0; i < howmany(step->length, 8); i++)
		words[i] = (step->value + i) * 0x9e3779b97f4a7c15ULL | 0x0101010101010101ULL;
	return (const char *)words;
}

static long saw(struct side *side, long size)
{
	side->seen_size = MAX(size, 0);
	return size;
}

static long do_write(struct side *side, const struct step *step)
{
	return pwrite(handle_of(side, step), bytes_of(step), step->length, step->offset);
}

static long do_read(struct side *side, const struct step *step)
{
	return saw(side, pread(handle_of(side, step), side->seen, step->length, step->offset));
}

static long do_read_path(struct side *side, const struct step *step)
{
	int fd = openat(root_of(side, step), step->path, O_RDONLY);

	if (fd < 0)
		return -1;
	return close_after(fd, saw(side, pread(fd, side->seen, step->length, step->offset)));
}

static long do_mapped(struct side *side, const struct step *step)
{
	size_t skip = step->offset % BLOCK, length;
	int fd = handle_of(side, step);
	struct stat status;
	char *map;

	if (fstat(fd, &status))
		return -1;
	if (!S_ISREG(status.st_mode) || step->offset >= status.st_size)
		return 0;
	length = MIN((off_t)step->length, status.st_size - step->offset);
	map = mmap(NULL, skip + length, step->flags, MAP_SHARED, fd, step->offset - skip);
	if (map == MAP_FAILED)
		return -1;
	if (step->flags & PROT_WRITE)
		memcpy(map + skip, bytes_of(step), length);
	else /* with the rest of the last page, which past the file's end is zeros */
		memcpy(side->seen, map, saw(side, roundup(skip + length, BLOCK)));
	return munmap(map, skip + length) ?: (long)length;
}

static long do_truncate(struct side *side, const struct step *step)
{
	return ftruncate(handle_of(side, step), step->offset);
}

static long do_fallocate(struct side *side, const struct step *step)
{
	int fd = handle_of(side, step), mode = step->flags;

	/* tmpfs cannot zero a range, but a hole that is allocated again is the same. */
	if (side->is_reference && mode & FALLOC_FL_ZERO_RANGE) {
		if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, step->offset,
			      step->length))
			return -1;
		mode &= ~FALLOC_FL_ZERO_RANGE;
	}
	return fallocate(fd, mode, step->offset, step->length);
}

static long do_copy(struct side *side, const struct step *step)
{
	int from = openat(root_of(side, step), step->path, O_RDONLY);
	off_t in = step->other_offset, out = step->offset;
	ssize_t copied;
	int to;

	if (from < 0)
		return -1;
	to = openat(root_of(side, step), step->other_path, O_WRONLY);
	if (to < 0)
		return close_after(from, -1);
	copied = copy_file_range(from, &in, to, &out, step->length, 0);
	return close_after(from, close_after(to, copied));
}

/* Filesystems may differ in where holes are, but none may call data a hole. */
static long do_seek_data(struct side *side, const struct step *step)
{
	int fd = handle_of(side, step);
	ssize_t size = do_read(side, step);
	off_t hole, data;

	if (size <= 0)
		return size;
	hole = lseek(fd, step->offset, SEEK_HOLE);
	if (hole < step->offset)
		return -1;
	data = lseek(fd, hole, SEEK_DATA);
	if (data < 0 && errno != ENXIO)
		return -1;
	if (data < 0 || data > step->offset + size)
		data = step->offset + size;
	if (!side->is_reference && hole < data)
		memset(side->seen + (hole - step->offset), 0, data - hole);
	return size;
}

static long do_fsync(struct side *side, const struct step *step)
{
	return fsync(handle_of(side, step));
}

static long do_drop_pages(struct side *side, const struct step *step)
{
	return posix_fadvise(handle_of(side, step), 0, 0, POSIX_FADV_DONTNEED);
}

static const int protections[] = { PROT_READ, PROT_READ | PROT_WRITE, -1 };
static const int fallocate_modes[] = {
	0,
	FALLOC_FL_KEEP_SIZE,
	FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
	FALLOC_FL_ZERO_RANGE,
	FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE,
	-1,
};

const struct operation data_operations[] = {
	{ "write", do_write, ON_HANDLE, 24, NULL },
	{ "read", do_read, ON_HANDLE, 14, NULL },
	{ "read-path", do_read_path, ON_FILE, 8, NULL },
	{ "mapped", do_mapped, ON_HANDLE, 10, protections },
	{ "truncate", do_truncate, ON_HANDLE, 5, NULL },
	{ "fallocate", do_fallocate, ON_HANDLE, 6, fallocate_modes },
	{ "copy", do_copy, ON_FILE, 4, NULL },
	{ "seek-data", do_seek_data, ON_HANDLE, 3, NULL },
	{ "fsync", do_fsync, ON_HANDLE, 2, NULL },
	{ "drop-pages", do_drop_pages, ON_HANDLE, 2, NULL },
	{},
};
