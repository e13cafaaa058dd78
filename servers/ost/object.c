// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/ost/object.h"

static uint64_t key_of(const struct weft_object_id *id)
{
	return le64_to_cpu(id->ino) ^ (uint64_t)le16_to_cpu(id->stripe) << 36 ^
	       (uint64_t)le16_to_cpu(id->component) << 52 ^
	       (uint64_t)le32_to_cpu(id->generation) << 28;
}

static void release(struct weft_hash_node *node)
{
	struct weft_object *object = container_of(node, struct weft_object, node);

	weft_store_close_object(&object->file);
	free(object);
}

static void drop(struct weft_objects *objects, struct weft_object *object)
{
	weft_hash_remove(&objects->table, &object->node);
	release(&object->node);
}

static bool is_in_use(const struct weft_object *object)
{
	return !TAILQ_EMPTY(&object->jobs) || object->nr_edges;
}

static void leave_idle(struct weft_objects *objects, struct weft_object *object)
{
	TAILQ_REMOVE(&objects->idle, object, idle_link);
	objects->nr_idle--;
}

struct weft_object *weft_object_get(struct weft_objects *objects, const struct weft_object_id *id)
{
	struct weft_hash_node *node = weft_hash_find(&objects->table, key_of(id));
	struct weft_object *object;

	for (; node; node = weft_hash_find_next(node)) {
		object = container_of(node, struct weft_object, node);
		if (memcmp(&object->id, id, sizeof(*id)))
			continue;
		if (!is_in_use(object) && object->file.fd >= 0)
			leave_idle(objects, object);
		return object;
	}
	object = weft_alloc(sizeof(*object));
	object->id = *id;
	object->file = WEFT_NO_FILE;
	weft_sync_init_file(&object->sync, objects->disk);
	TAILQ_INIT(&object->jobs);
	STAILQ_INIT(&object->large_reads.waiting);
	weft_hash_add(&objects->table, &object->node, key_of(id));
	return object;
}

/* Only the failure is kept. Its lost pages look clean, and must not be read after a restart. */
static void close_failed(struct weft_object *object)
{
	if (object->file.fd < 0)
		return;
	posix_fadvise(object->file.fd, 0, 0, POSIX_FADV_DONTNEED);
	weft_store_close_object(&object->file);
}

void weft_object_put(struct weft_objects *objects, struct weft_object *object)
{
	if (is_in_use(object))
		return;
	if (object->sync.error) {
		close_failed(object);
	} else if (object->file.fd < 0) {
		drop(objects, object);
	} else {
		TAILQ_INSERT_TAIL(&objects->idle, object, idle_link);
		if (++objects->nr_idle > objects->max_idle) {
			object = TAILQ_FIRST(&objects->idle);
			leave_idle(objects, object);
			drop(objects, object);
		}
	}
}

void weft_objects_init(struct weft_objects *objects, struct weft_disk *disk, unsigned int max_idle)
{
	*objects = (struct weft_objects){ .disk = disk, .max_idle = max_idle };
	TAILQ_INIT(&objects->idle);
}

void weft_objects_destroy(struct weft_objects *objects)
{
	weft_hash_clear(&objects->table, release);
}
