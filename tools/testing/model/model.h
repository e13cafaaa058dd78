/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model test runs each step twice: on a local filesystem, and through one of two mounts. */
#ifndef WEFT_MODEL_H
#define WEFT_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#define NR_HANDLES 8
#define PATH_SIZE 32
#define BLOCK 4096
#define MAX_LENGTH (256 << 10)

struct step {
	const struct operation *operation;
	int mount; /* 0 or 1; for a step on a handle, the one that opened it */
	int handle;
	char path[PATH_SIZE], other_path[PATH_SIZE];
	off_t offset, other_offset;
	size_t length;
	int flags;
	unsigned int value; /* picks the bytes, the mode, the owner or the time */
};

struct side {
	bool is_reference;
	int roots[2];
	int handles[NR_HANDLES]; /* -1 if closed */

	/* What the last step saw, beside its result. Aligned for direct I/O. */
	char *seen;
	size_t seen_size;
};

enum operand {
	ON_FILE, /* a path that is mostly a file's */
	ON_DIRECTORY,
	ON_ANY_PATH,
	ON_HANDLE,
};

struct operation {
	const char *name;
	long (*run)(struct side *side, const struct step *step); /* -1 with errno, like a syscall */
	enum operand operand;
	unsigned int weight;
	const int *flags; /* to choose from, up to a -1 */
};

/* Each list ends with a NULL name. */
extern const struct operation name_operations[], data_operations[];

/* Adds to what the step saw. */
void note(struct side *side, const char *format, ...) __attribute__((format(printf, 2, 3)));
void note_status(struct side *side, const struct stat *status);
/* Closes @fd, if it is one, and returns @result with its errno. */
long close_after(int fd, long result);

static inline int root_of(const struct side *side, const struct step *step)
{
	return side->roots[step->mount];
}

static inline int handle_of(const struct side *side, const struct step *step)
{
	return side->handles[step->handle];
}

#endif
