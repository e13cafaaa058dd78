// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/shipper.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/mdt/marks.h"
#include "servers/mdt/resync.h"

#define FULL_SHIPMENT (512 << 10)

/* Whole writes, which a follower makes as one. */
struct shipment {
	struct weft_update last; /* it began before the first of them, and so keeps their marks */
	struct mdt_shipper *shipper;
	struct weft_writer records;

	TAILQ_ENTRY(shipment) link;
	uint64_t ticket;
	unsigned int unfinished;
};

struct piece {
	struct weft_update update;
	struct shipment *shipment;
};

struct mdt_shipper {
	struct mdt_store_tap tap;
	struct weft_mirrored mirrored;
	struct mdt_resync_source source;
	struct weft_mirror *mirror;
	struct weft_writer gathered; /* for the next write; the machine's */

	pthread_mutex_t order; /* around each write, and for these two */
	struct shipment *open;
	uint64_t last_ticket;

	pthread_mutex_t lock; /* for the rest; nothing blocks under it */
	pthread_cond_t arrived;

	TAILQ_HEAD(, shipment) sent; /* until they are durable here too */
	bool has_failed;
};

static void make_room(struct weft_writer *writer, size_t size)
{
	if (size <= writer->size - writer->used)
		return;
	writer->size = MAX(2 * writer->size, writer->used + size);
	writer->buffer = weft_realloc(writer->buffer, writer->size, 1);
}

static void part_arrived(struct shipment *shipment, int status)
{
	struct mdt_shipper *shipper = shipment->shipper;

	pthread_mutex_lock(&shipper->lock);
	shipper->has_failed |= status;
	if (!--shipment->unfinished) {
		free(shipment->records.buffer);
		pthread_cond_broadcast(&shipper->arrived);
	}
	pthread_mutex_unlock(&shipper->lock);
}

static void last_arrived(struct weft_update *update)
{
	part_arrived(container_of(update, struct shipment, last), update->status);
}

static void piece_arrived(struct weft_update *update)
{
	struct piece *piece = container_of(update, struct piece, update);

	part_arrived(piece->shipment, update->status);
	free(piece);
}

static void send_piece(struct weft_update *update, const char *records, size_t size, uint32_t flags,
		       uint32_t flushes)
{
	struct weft_batch_piece *head =
		weft_update_add(update, WEFT_REC_BATCH_PIECE, sizeof(*head));

	head->flags = cpu_to_le32(flags);
	head->flushes = cpu_to_le32(flushes);
	update->opcode = WEFT_OP_WRITE_BATCH;
	update->flags = WNET_BULK_OUT;
	update->bulk = (char *)records;
	update->bulk_size = size;
	weft_mirror_send(update);
}

static size_t piece_size(const char *records, size_t size)
{
	struct weft_reader reader = weft_reader(records, MIN(size, WNET_MAX_BULK));

	while (weft_read(&reader))
		;
	assert(reader.next > records);
	return reader.next - records;
}

/* With the order. */
static void ship(struct mdt_shipper *shipper)
{
	struct shipment *shipment = shipper->open;
	const char *records;
	uint32_t flushes;
	size_t left;

	if (!shipment)
		return;
	flushes = mdt_store_new_flushes(shipper->source.store);
	shipper->open = NULL;
	shipment->ticket = ++shipper->last_ticket;
	records = shipment->records.buffer;
	left = shipment->records.used;

	pthread_mutex_lock(&shipper->lock);
	TAILQ_INSERT_TAIL(&shipper->sent, shipment, link);
	for (shipment->unfinished = 1; left > WNET_MAX_BULK; shipment->unfinished++) {
		struct piece *piece = weft_alloc(sizeof(*piece));
		size_t size = piece_size(records, left);

		piece->shipment = shipment;
		piece->update.done = piece_arrived;
		weft_mirror_begin(shipper->mirror, &piece->update);
		send_piece(&piece->update, records, size, WEFT_BATCH_GOES_ON, 0);
		records += size;
		left -= size;
	}
	shipment->last.done = last_arrived;
	shipment->last.needs_copies = true;
	send_piece(&shipment->last, records, left, 0, flushes);
	pthread_mutex_unlock(&shipper->lock);
}

static void take_change(struct mdt_store_tap *tap, const struct weft_pair *pair)
{
	struct weft_writer *gathered = &container_of(tap, struct mdt_shipper, tap)->gathered;

	make_room(gathered, weft_pair_size(pair));
	weft_pair_add(gathered, pair);
}

static uint64_t begin_write(struct mdt_store_tap *tap)
{
	struct mdt_shipper *shipper = container_of(tap, struct mdt_shipper, tap);

	pthread_mutex_lock(&shipper->order);
	if (!shipper->open) {
		shipper->open = weft_alloc(sizeof(*shipper->open));
		shipper->open->shipper = shipper;
		shipper->open->last.is_kept = true;
		weft_mirror_begin(shipper->mirror, &shipper->open->last);
	}
	return shipper->open->last.generation;
}

static void end_write(struct mdt_store_tap *tap)
{
	struct mdt_shipper *shipper = container_of(tap, struct mdt_shipper, tap);
	struct weft_writer *records = &shipper->open->records;

	make_room(records, shipper->gathered.used);
	memcpy(records->buffer + records->used, shipper->gathered.buffer, shipper->gathered.used);
	records->used += shipper->gathered.used;
	shipper->gathered.used = 0;
	if (records->used >= FULL_SHIPMENT)
		ship(shipper);
	pthread_mutex_unlock(&shipper->order);
}

uint64_t mdt_shipper_flush(struct mdt_shipper *shipper)
{
	uint64_t ticket;

	pthread_mutex_lock(&shipper->order);
	ship(shipper);
	ticket = shipper->last_ticket;
	pthread_mutex_unlock(&shipper->order);
	return ticket;
}

bool mdt_shipper_wait(struct mdt_shipper *shipper, uint64_t ticket)
{
	struct shipment *first;
	bool has_failed;

	pthread_mutex_lock(&shipper->lock);
	while ((first = TAILQ_FIRST(&shipper->sent)) && first->ticket <= ticket) {
		while (first->unfinished)
			pthread_cond_wait(&shipper->arrived, &shipper->lock);
		TAILQ_REMOVE(&shipper->sent, first, link);
		weft_mirror_end(&first->last);
		free(first);
	}
	has_failed = shipper->has_failed;
	pthread_mutex_unlock(&shipper->lock);
	return !has_failed;
}

static void freeze(struct mdt_resync_source *source)
{
	struct mdt_shipper *shipper = container_of(source, struct mdt_shipper, source);

	pthread_mutex_lock(&shipper->order);
	ship(shipper);
}

static void thaw(struct mdt_resync_source *source)
{
	pthread_mutex_unlock(&container_of(source, struct mdt_shipper, source)->order);
}

static int catch_up(struct weft_mirrored *target, struct weft_catch_up *follower)
{
	return mdt_catch_up(&container_of(target, struct mdt_shipper, mirrored)->source, follower);
}

static void forget(struct weft_mirrored *target, uint64_t generation)
{
	struct mdt_shipper *shipper = container_of(target, struct mdt_shipper, mirrored);

	mdt_marks_forget(mdt_store_marks(shipper->source.store), generation);
}

struct mdt_shipper *mdt_shipper_start(struct mdt_store *store, struct weft_mirror *mirror)
{
	struct mdt_shipper *shipper = weft_alloc(sizeof(*shipper));

	shipper->tap = (struct mdt_store_tap){ take_change, begin_write, end_write };
	shipper->mirrored = (struct weft_mirrored){ catch_up, forget };
	shipper->source = (struct mdt_resync_source){ store, freeze, thaw };
	shipper->mirror = mirror;
	TAILQ_INIT(&shipper->sent);
	pthread_mutex_init(&shipper->order, NULL);
	pthread_mutex_init(&shipper->lock, NULL);
	pthread_cond_init(&shipper->arrived, NULL);
	mdt_store_set_tap(store, &shipper->tap);
	mirror->target = &shipper->mirrored;
	return shipper;
}

void mdt_shipper_stop(struct mdt_shipper *shipper)
{
	mdt_shipper_wait(shipper, mdt_shipper_flush(shipper));
	mdt_store_set_tap(shipper->source.store, NULL);
	pthread_cond_destroy(&shipper->arrived);
	pthread_mutex_destroy(&shipper->lock);
	pthread_mutex_destroy(&shipper->order);
	free(shipper->gathered.buffer);
	free(shipper);
}
