// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/inventory.h"

#include <stdlib.h>

#include "servers/common/base.h"

struct listing {
	struct weft_io io;
	const struct weft_store *store;
	struct wnet_incoming *incoming;
	struct weft_object_cursor cursor;
};

static int list(struct weft_io *io)
{
	struct listing *listing = container_of(io, struct listing, io);
	struct weft_object_id *ids = listing->incoming->bulk;
	size_t room = listing->incoming->bulk_room / sizeof(*ids), count = 0;
	__u64 body[WEFT_RECORD_SIZE(sizeof(listing->cursor), 0) / 8];
	struct weft_writer writer = weft_writer(body, sizeof(body));
	int more = 0;

	for (listing->cursor.ended = 0; more >= 0 && count < room && !listing->cursor.ended;
	     count += more)
		more = weft_store_list(listing->store, &listing->cursor, ids + count, room - count);
	memcpy(weft_write(&writer, WEFT_REC_OBJECT_CURSOR, sizeof(listing->cursor), NULL, 0),
	       &listing->cursor, sizeof(listing->cursor));
	if (more < 0)
		wnet_reply(listing->incoming, -EIO, NULL, 0, 0);
	else
		wnet_reply(listing->incoming, 0, body, writer.used, count * sizeof(*ids));
	free(listing);
	return 0;
}

void weft_inventory_request(const struct weft_store *store, struct weft_disk *disk,
			    struct wnet_incoming *incoming)
{
	const struct weft_object_cursor *cursor = weft_find(
		incoming->body, incoming->body_size, WEFT_REC_OBJECT_CURSOR, sizeof(*cursor));
	struct listing *listing;

	if (!cursor) {
		wnet_reject(incoming, "LIST_OBJECTS lacks its cursor");
	} else if (le32_to_cpu(cursor->directory) >= WEFT_STORE_DIRECTORIES ||
		   incoming->bulk_room < sizeof(struct weft_object_id)) {
		wnet_reply(incoming, -EINVAL, NULL, 0, 0);
	} else {
		listing = weft_alloc(sizeof(*listing));
		*listing = (struct listing){ { .call = list }, store, incoming, *cursor };
		weft_disk_submit(disk, &listing->io);
	}
}
