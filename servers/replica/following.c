// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/replica/following.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"

#define PLACE_FILE "weft.copied"

/* It is never synced. One that is old, or torn, only makes a new replica compare more. */
struct stored_place {
	struct weft_bookmark place, again;
};

static int open_place(const struct weft_following *following, int flags)
{
	char *path = weft_path(following->directory, PLACE_FILE);
	int fd = open(path, flags | O_CLOEXEC, 0600);

	free(path);
	return fd;
}

static void accept_link(struct weft_following *following, struct wnet_incoming *incoming,
			uint64_t id)
{
	struct weft_bookmark place = {};
	struct stored_place stored;
	int fd;

	/* Or a disk that hangs would hold up the primary's changes again with each link. */
	if (following->ops->is_busy(following->follower)) {
		wnet_reply(incoming, -EBUSY, NULL, 0, 0);
		return;
	}
	fd = open_place(following, O_RDONLY);
	if (fd >= 0) {
		if (read(fd, &stored, sizeof(stored)) == sizeof(stored) &&
		    !memcmp(&stored.place, &stored.again, sizeof(stored.place)))
			place = stored.place;
		close(fd);
	}
	following->link = id;
	following->is_linked = true;
	following->nr_with_bulk = 0;
	following->nr_without_bulk = 0;
	following->heard_ms = weft_now_ms();
	weft_reply_record(incoming, WEFT_REC_BOOKMARK, &place, sizeof(place), 0);
}

static int note_place(const struct weft_following *following, const struct wnet_incoming *incoming)
{
	const struct weft_bookmark *place =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_BOOKMARK, sizeof(*place));
	int fd = place ? open_place(following, O_WRONLY | O_CREAT) : -1;
	ssize_t written;

	if (fd < 0)
		return place ? -EIO : -EINVAL;
	written = write(fd, &(struct stored_place){ *place, *place }, sizeof(struct stored_place));
	close(fd);
	return written == sizeof(struct stored_place) ? 0 : -EIO;
}

/* The transport keeps the order within each of the two kinds. */
static bool is_next(struct weft_following *following, const struct wnet_incoming *incoming,
		    uint64_t number)
{
	if (incoming->bulk_size)
		return number == ++following->nr_with_bulk;
	return incoming->opcode != WEFT_OP_CHANGE_OBJECT || number == ++following->nr_without_bulk;
}

int weft_following_open(struct weft_following *following)
{
	return following->ops->open(following->config, &following->follower);
}

void weft_following_close(struct weft_following *following)
{
	if (following->follower)
		following->ops->stop(following->follower);
	following->follower = NULL;
	following->is_linked = false;
}

void weft_following_request(struct weft_following *following, struct wnet_incoming *incoming,
			    const struct weft_link_head *head)
{
	uint64_t id = le64_to_cpu(head->id);

	if (!following->follower) {
		wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
	} else if (incoming->opcode == WEFT_OP_LINK && id > following->link) {
		accept_link(following, incoming, id);
	} else if (!following->is_linked || id != following->link) {
		wnet_reply(incoming, -ESTALE, NULL, 0, 0);
	} else if (incoming->opcode == WEFT_OP_BEAT) {
		following->heard_ms = weft_now_ms();
		following->ops->forget(following->follower, le64_to_cpu(head->generation));
		wnet_reply(incoming, 0, NULL, 0, 0);
	} else if (incoming->opcode == WEFT_OP_SET_BOOKMARK) {
		wnet_reply(incoming, note_place(following, incoming), NULL, 0, 0);
	} else if (!is_next(following, incoming, le64_to_cpu(head->number))) {
		/* A connection broke, and has lost one or brought it twice. */
		following->is_linked = false;
		wnet_reply(incoming, -ECONNRESET, NULL, 0, 0);
	} else {
		following->ops->request(following->follower, incoming, head);
	}
}
