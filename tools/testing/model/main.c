// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * weft-model REFERENCE A B SEED STEPS STRIPE_SIZE BORDER...
 *
 * REFERENCE is an empty directory on tmpfs; A and B are one empty directory seen
 * through two mounts. The BORDERs are where its layout's components meet.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "model.h"

#define MAX_BORDERS 16

static struct side reference = { .is_reference = true }, subject;
static off_t stripe_size, borders[MAX_BORDERS + 1];
static unsigned int nr_borders = 1; /* the file's start is one */
static int handle_flags[NR_HANDLES], handle_mounts[NR_HANDLES];

static unsigned int seed;
static struct step *history;
static long *results;
static size_t nr_steps;

static unsigned int below(unsigned int limit)
{
	return random() % limit;
}

/* Few names, so that steps meet. None leads out of the tree, even as a symbolic link. */
static void pick_path(char *path, enum operand operand)
{
	static const char *const parents[] = { "", "", "", "d0/", "d0/", "d1/", "d0/d1/" };
	bool directory = operand == ON_DIRECTORY || (operand == ON_ANY_PATH && !below(3));
	const char *parent = parents[below(sizeof(parents) / sizeof(*parents))];

	if (directory && !below(8))
		strcpy(path, ".");
	else
		sprintf(path, "%s%c%u", parent, directory ? 'd' : 'f', below(directory ? 2 : 3));
}

static off_t pick_near(off_t place)
{
	static const int distances[] = { 0, 0, 1, -1, BLOCK, -BLOCK, BLOCK - 1, 1 - BLOCK };
	unsigned int choice = below(10);

	return place + (choice < 8 ? distances[choice] : (int)below(4 * BLOCK) - 2 * BLOCK);
}

static off_t pick_offset(void)
{
	off_t border = borders[below(nr_borders)];
	off_t offset = pick_near(border + ((int)below(5) - 1) * stripe_size);

	return MAX(offset, 0);
}

static size_t pick_length(void)
{
	off_t length = pick_near(below(5) ? BLOCK : below(2) ? 64 << 10 : MAX_LENGTH);

	return MIN(MAX(length, 1), MAX_LENGTH);
}

static const struct operation *pick_operation(void)
{
	const struct operation *list = below(2) ? name_operations : data_operations, *operation;
	unsigned int total = list->weight, choice;

	for (operation = list + 1; operation->name; operation++)
		total += operation->weight;
	choice = below(total);
	for (operation = list; choice >= operation->weight; operation++)
		choice -= operation->weight;
	return operation;
}

static void pick_step(struct step *step)
{
	const struct operation *operation;
	unsigned int nr_flags = 0;

	do {
		step->operation = operation = pick_operation();
		step->handle = below(NR_HANDLES);
	} while (operation->operand == ON_HANDLE && handle_of(&reference, step) < 0);
	step->mount = below(2);
	pick_path(step->path, operation->operand);
	pick_path(step->other_path, operation->operand);
	step->offset = pick_offset();
	step->other_offset = pick_offset();
	step->length = pick_length();
	step->value = random();
	while (operation->flags && operation->flags[nr_flags] != -1)
		nr_flags++;
	step->flags = nr_flags ? operation->flags[below(nr_flags)] : 0;

	if (!strncmp(operation->name, "open", 4)) {
		handle_flags[step->handle] = step->flags;
		handle_mounts[step->handle] = step->mount;
	} else if (operation->operand == ON_HANDLE) {
		step->mount = handle_mounts[step->handle];
		if (handle_flags[step->handle] & O_DIRECT) {
			step->offset -= step->offset % BLOCK;
			step->length = roundup(step->length, BLOCK);
		}
	}
}

static const char *result_text(long result)
{
	static char number[24];

	if (result < 0)
		return strerrorname_np(-result) ?: "an unknown error";
	sprintf(number, "%ld", result);
	return number;
}

static void print_history(void)
{
	size_t i;

	for (i = 0; i < nr_steps; i++) {
		const struct step *step = &history[i];

		printf("%zu %c %s handle %d paths %s %s offsets %ld %ld length %zu", i,
		       'A' + step->mount, step->operation->name, step->handle, step->path,
		       step->other_path, step->offset, step->other_offset, step->length);
		printf(" flags %#o value %u: %s\n", step->flags, step->value,
		       result_text(results[i]));
	}
}

static void print_seen(const char *label, const struct side *side, size_t from)
{
	size_t i;

	printf("%s %zu bytes; from byte %zu: ", label, side->seen_size, from);
	for (i = from; i < MIN(side->seen_size, from + 80); i++) {
		unsigned char byte = side->seen[i];

		if (byte >= ' ' && byte <= '~')
			putchar(byte);
		else
			printf("\\x%02x", byte);
	}
	putchar('\n');
}

/* Ends the program unless both sides gave the same result, and saw the same. */
static void compare(const char *what, long expected, long got)
{
	size_t size = MIN(reference.seen_size, subject.seen_size), same = 0;

	if (got == expected && reference.seen_size == subject.seen_size &&
	    !memcmp(reference.seen, subject.seen, size))
		return;
	while (same < size && reference.seen[same] == subject.seen[same])
		same++;
	print_history();
	printf("FAILED with seed %u, at %s: expected %s, ", seed, what, result_text(expected));
	printf("got %s\n", result_text(got));
	print_seen("expected", &reference, same < 80 ? 0 : same);
	print_seen("got     ", &subject, same < 80 ? 0 : same);
	exit(EXIT_FAILURE);
}

static long run_on(struct side *side, const struct step *step)
{
	long result;

	side->seen_size = 0;
	result = step->operation->run(side, step);
	return result < 0 ? -errno : result;
}

static long status_of(struct side *side, int directory, const char *name, struct stat *status)
{
	side->seen_size = 0;
	if (fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW))
		return -errno;
	note_status(side, status);
	return 0;
}

static long read_at(struct side *side, int fd, off_t offset)
{
	ssize_t size = pread(fd, side->seen, MAX_LENGTH, offset);

	side->seen_size = MAX(size, 0);
	return size < 0 ? -errno : size;
}

/* Files may be huge and sparse: this reads wherever either side claims to have data. */
static void compare_contents(const char *path, int expected, int got)
{
	char what[PATH_MAX + 40];
	off_t offset = 0;

	for (;; offset += MAX_LENGTH) {
		/* As unsigned numbers, the -1 that means "no more data" is the greatest. */
		size_t ours = lseek(expected, offset, SEEK_DATA);
		size_t theirs = lseek(got, offset, SEEK_DATA);

		offset = MIN(ours, theirs);
		if (offset < 0)
			return;
		snprintf(what, sizeof(what), "offset %ld of %s", offset, path);
		compare(what, read_at(&reference, expected, offset),
			read_at(&subject, got, offset));
	}
}

static int is_not_dots(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int list(struct side *side, int directory, struct dirent ***entries)
{
	int count = scandirat(directory, ".", entries, is_not_dots, alphasort), i;

	side->seen_size = 0;
	for (i = 0; i < count; i++)
		note(side, "%s ", (*entries)[i]->d_name);
	return count < 0 ? -errno : count;
}

static void compare_entry(const char *path, const char *name, int expected_parent, int got_parent);

static void compare_directory(const char *path, int expected, int got)
{
	struct dirent **ours, **theirs;
	int count = list(&reference, expected, &ours), i;
	char child[PATH_MAX];

	compare(path, count, list(&subject, got, &theirs));
	for (i = 0; i < count; i++) {
		snprintf(child, sizeof(child), "%s/%s", path, ours[i]->d_name);
		compare_entry(child, ours[i]->d_name, expected, got);
		free(ours[i]);
		free(theirs[i]);
	}
	free(ours);
	free(theirs);
}

static void compare_entry(const char *path, const char *name, int expected_parent, int got_parent)
{
	struct stat status;
	long result = status_of(&reference, expected_parent, name, &status);
	int expected, got;

	compare(path, result, status_of(&subject, got_parent, name, &status));
	if (S_ISLNK(status.st_mode)) {
		reference.seen_size = readlinkat(expected_parent, name, reference.seen, PATH_SIZE);
		result = readlinkat(got_parent, name, subject.seen, PATH_SIZE);
		subject.seen_size = MAX(result, 0);
		compare(path, reference.seen_size, result < 0 ? -errno : result);
		return;
	}
	expected = openat(expected_parent, name, O_RDONLY);
	got = openat(got_parent, name, O_RDONLY);
	compare(path, 0, got < 0 ? -errno : 0);
	if (S_ISDIR(status.st_mode))
		compare_directory(path, expected, got);
	else
		compare_contents(path, expected, got);
	close(expected);
	close(got);
}

static void open_side(struct side *side, const char *first, const char *second)
{
	side->roots[0] = open(first, O_RDONLY | O_DIRECTORY);
	side->roots[1] = open(second, O_RDONLY | O_DIRECTORY);
	side->seen = aligned_alloc(BLOCK, MAX_LENGTH + BLOCK);
	if (side->roots[0] < 0 || side->roots[1] < 0 || !side->seen || fchmod(side->roots[0], 0755))
		err(2, "%s", first);
	memset(side->handles, -1, sizeof(side->handles));
}

int main(int argc, char **argv)
{
	size_t wanted, succeeded = 0;
	int i;

	if (argc < 7 || argc > 7 + MAX_BORDERS)
		errx(2, "usage: weft-model REFERENCE A B SEED STEPS STRIPE_SIZE BORDER...");
	open_side(&reference, argv[1], argv[1]);
	open_side(&subject, argv[2], argv[3]);
	seed = strtoul(argv[4], NULL, 10);
	wanted = strtoul(argv[5], NULL, 10);
	stripe_size = atol(argv[6]);
	for (i = 7; i < argc; i++)
		borders[nr_borders++] = atol(argv[i]);
	history = calloc(wanted, sizeof(*history));
	results = calloc(wanted, sizeof(*results));
	if (!history || !results)
		err(2, "%zu steps", wanted);

	srandom(seed);
	while (nr_steps < wanted) {
		struct step *step = &history[nr_steps];
		long expected;

		pick_step(step);
		expected = results[nr_steps++] = run_on(&reference, step);
		compare("the last step", expected, run_on(&subject, step));
		succeeded += expected >= 0;
	}
	for (i = 0; i < NR_HANDLES; i++)
		compare("closing", 0, close_after(subject.handles[i], 0) ? -errno : 0);
	compare_entry("A", ".", reference.roots[0], subject.roots[0]);
	compare_entry("B", ".", reference.roots[0], subject.roots[1]);
	printf("seed %u: %zu steps agree, of which %zu succeeded\n", seed, nr_steps, succeeded);
	return EXIT_SUCCESS;
}
