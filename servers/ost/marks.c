// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/marks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/hash.h"
#include "servers/common/label.h"
#include "servers/common/log.h"
#include "servers/ost/crc.h"

#define RESERVE (64 << 10) /* written ahead, so that a sync need not lengthen the file */

/* None crosses a sector, so a power cut leaves it old or new. All zeros if it is unused. */
struct stored_mark {
	struct weft_mark mark;
	__le32 crc, complement;
};

static_assert(sizeof(struct stored_mark) == 32, "disk format");

struct slot {
	struct weft_hash_node node;

	TAILQ_ENTRY(slot) link;
	SLIST_ENTRY(slot) dirty_link;
	struct stored_mark stored;
	uint64_t generation;
	uint32_t position;
	bool is_dirty, is_durable;
};

struct placed_mark {
	uint32_t position;
	struct stored_mark stored;
};

struct weft_marks {
	struct weft_disk *disk;
	int fd;
	struct weft_hash table;
	struct slot **slots;
	size_t nr_slots, nr_dirty;

	TAILQ_HEAD(, slot) used, unused; /* the first by their last change */
	SLIST_HEAD(, slot) dirty;
	struct weft_io io;
	struct weft_io_queue waiting;
	bool is_writing;
};

static const struct weft_mark all_objects = { .region = cpu_to_le64(WEFT_ALL_OBJECTS) };

static bool is_used(const struct stored_mark *stored)
{
	return stored->crc || stored->complement;
}

static struct stored_mark seal(const struct weft_mark *mark)
{
	uint32_t crc = weft_crc_extend(0, mark, sizeof(*mark));

	return (struct stored_mark){ *mark, cpu_to_le32(crc), cpu_to_le32(~crc) };
}

static struct slot *find(const struct weft_marks *marks, const struct stored_mark *stored)
{
	struct weft_hash_node *node = weft_hash_find(&marks->table, le32_to_cpu(stored->crc));

	for (; node; node = weft_hash_find_next(node))
		if (!memcmp(&container_of(node, struct slot, node)->stored, stored,
			    sizeof(*stored)))
			return container_of(node, struct slot, node);
	return NULL;
}

static struct slot *new_slot(struct weft_marks *marks)
{
	struct slot *slot = weft_alloc(sizeof(*slot));

	if (!(marks->nr_slots & (marks->nr_slots - 1)))
		marks->slots = weft_realloc(marks->slots, 2 * marks->nr_slots, sizeof(slot));
	slot->position = marks->nr_slots;
	marks->slots[marks->nr_slots++] = slot;
	return slot;
}

static void use(struct weft_marks *marks, struct slot *slot, const struct stored_mark *stored)
{
	slot->stored = *stored;
	slot->generation = 0;
	weft_hash_add(&marks->table, &slot->node, le32_to_cpu(stored->crc));
	TAILQ_INSERT_TAIL(&marks->used, slot, link);
}

/* A mark that comes back after a power cut costs only a comparison. */
static int write_slots(struct weft_io *io)
{
	struct placed_mark *placed = (void *)io->buffer;
	bool sets_any = false;

	for (size_t i = 0; i < io->size; i++) {
		struct weft_io write = {
			.kind = WEFT_IO_WRITE,
			.fd = io->fd,
			.buffer = (char *)&placed[i].stored,
			.size = sizeof(placed[i].stored),
			.offset = placed[i].position * sizeof(placed[i].stored),
		};

		weft_io_perform(&write);
		if (write.error)
			return write.error;
		sets_any |= is_used(&placed[i].stored);
	}
	return sets_any && fdatasync(io->fd) ? -errno : 0;
}

static void slots_written(struct weft_io *io);

static void start_writing(struct weft_marks *marks)
{
	struct placed_mark *placed;
	struct slot *slot;

	if (marks->is_writing || !marks->nr_dirty)
		return;
	placed = weft_realloc(NULL, marks->nr_dirty, sizeof(*placed));
	marks->io = (struct weft_io){ .fd = marks->fd,
				      .buffer = (char *)placed,
				      .size = marks->nr_dirty,
				      .call = write_slots,
				      .done = slots_written };
	while ((slot = SLIST_FIRST(&marks->dirty))) {
		SLIST_REMOVE_HEAD(&marks->dirty, dirty_link);
		slot->is_dirty = false;
		*placed++ = (struct placed_mark){ slot->position, slot->stored };
	}
	marks->nr_dirty = 0;
	marks->is_writing = true;
	weft_disk_submit(marks->disk, &marks->io);
}

/* After a failure the next change writes the same place again, so its sync counts. */
static void slots_written(struct weft_io *io)
{
	struct weft_marks *marks = container_of(io, struct weft_marks, io);
	struct weft_io_queue ended = STAILQ_HEAD_INITIALIZER(ended);
	const struct placed_mark *placed = (const void *)io->buffer;
	struct weft_io *waiter;
	int error = io->error;

	for (size_t i = 0; !error && i < io->size; i++) {
		struct slot *slot = marks->slots[placed[i].position];

		slot->is_durable = !slot->is_dirty && is_used(&slot->stored);
	}
	free(io->buffer);
	marks->is_writing = false;
	STAILQ_CONCAT(&ended, &marks->waiting);
	start_writing(marks);
	while ((waiter = weft_io_dequeue(&ended))) {
		waiter->error = error;
		waiter->done(waiter);
	}
}

static void make_dirty(struct weft_marks *marks, struct slot *slot)
{
	slot->is_durable = false;
	if (slot->is_dirty)
		return;
	slot->is_dirty = true;
	marks->nr_dirty++;
	SLIST_INSERT_HEAD(&marks->dirty, slot, dirty_link);
}

bool weft_marks_set(struct weft_marks *marks, const struct weft_mark *mark, uint64_t generation)
{
	struct stored_mark stored = seal(mark);
	struct slot *slot = find(marks, &stored);

	if (!slot && marks->table.count >= WEFT_MAX_MARKS) {
		stored = seal(&all_objects);
		slot = find(marks, &stored);
	}
	if (!slot) {
		slot = TAILQ_FIRST(&marks->unused);
		if (slot)
			TAILQ_REMOVE(&marks->unused, slot, link);
		slot = slot ?: new_slot(marks);
		use(marks, slot, &stored);
		make_dirty(marks, slot);
	}
	slot->generation = MAX(slot->generation, generation);
	TAILQ_REMOVE(&marks->used, slot, link);
	TAILQ_INSERT_TAIL(&marks->used, slot, link);
	if (!slot->is_durable && !marks->is_writing)
		make_dirty(marks, slot);
	start_writing(marks);
	return slot->is_durable;
}

void weft_marks_wait(struct weft_marks *marks, struct weft_io *waiter)
{
	STAILQ_INSERT_TAIL(&marks->waiting, waiter, link);
}

void weft_marks_forget(struct weft_marks *marks, uint64_t generation)
{
	struct slot *slot;

	while ((slot = TAILQ_FIRST(&marks->used)) && slot->generation < generation) {
		weft_hash_remove(&marks->table, &slot->node);
		TAILQ_REMOVE(&marks->used, slot, link);
		TAILQ_INSERT_HEAD(&marks->unused, slot, link);
		slot->stored = (struct stored_mark){};
		make_dirty(marks, slot);
	}
	start_writing(marks);
}

size_t weft_marks_list(const struct weft_marks *marks, uint32_t *position, struct weft_mark *list,
		       size_t room)
{
	size_t count = 0;

	for (; *position < marks->nr_slots && count < room; ++*position)
		if (is_used(&marks->slots[*position]->stored))
			list[count++] = marks->slots[*position]->stored.mark;
	return count;
}

/* One that is damaged could have been any. */
static void load_slot(struct weft_marks *marks, const struct stored_mark *stored)
{
	struct stored_mark sound = seal(&stored->mark);
	struct slot *slot = new_slot(marks);

	if (!memcmp(stored, &(struct stored_mark){}, sizeof(*stored))) {
		TAILQ_INSERT_TAIL(&marks->unused, slot, link);
		return;
	}
	if (memcmp(stored, &sound, sizeof(sound)))
		sound = seal(&all_objects);
	use(marks, slot, &sound);
	slot->is_durable = true;
}

static int load(struct weft_marks *marks)
{
	struct stored_mark *stored = weft_alloc(RESERVE);
	ssize_t size;

	while ((size = read(marks->fd, stored, RESERVE)) > 0)
		for (size_t i = 0; i < size / sizeof(*stored); i++)
			load_slot(marks, &stored[i]);
	if (!size && !marks->nr_slots)
		size = pwrite(marks->fd, stored, RESERVE, 0);
	free(stored);
	return size < 0 || fsync(marks->fd) ? -errno : 0;
}

int weft_marks_open(const char *directory, struct weft_disk *disk, struct weft_marks **result)
{
	struct weft_marks *marks = weft_alloc(sizeof(*marks));
	char *path = weft_path(directory, WEFT_MARKS_FILE);
	int error;

	marks->disk = disk;
	TAILQ_INIT(&marks->used);
	TAILQ_INIT(&marks->unused);
	STAILQ_INIT(&marks->waiting);
	marks->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	error = marks->fd < 0 ? -errno : load(marks) ?: weft_sync_directory(directory);
	if (error) {
		weft_log("cannot open %s: %s", path, strerror(-error));
		weft_marks_close(marks);
	} else {
		*result = marks;
	}
	free(path);
	return error;
}

void weft_marks_close(struct weft_marks *marks)
{
	weft_hash_clear(&marks->table, NULL);
	for (size_t i = 0; i < marks->nr_slots; i++)
		free(marks->slots[i]);
	if (marks->fd >= 0)
		close(marks->fd);
	free(marks->slots);
	free(marks);
}
