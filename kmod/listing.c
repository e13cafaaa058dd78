// SPDX-License-Identifier: GPL-2.0-or-later
#include "inline.h"
#include "listing.h"
#include "shards.h"

static size_t room_for(u32 intents)
{
	return intents & BIT(WEFT_TO_READ) ? WNET_MAX_BULK : intents ? SZ_128K : SZ_32K;
}

static u32 flags_for(u32 intents)
{
	return (intents & BIT(WEFT_TO_STAT) ? WEFT_LISTING_STATES : 0) |
	       (intents & BIT(WEFT_TO_READ) ? WEFT_LISTING_STATES | WEFT_LISTING_DATA : 0) |
	       (intents & BIT(WEFT_TO_CHANGE) ? WEFT_LISTING_WRITE : 0);
}

/* The inode stays in the cache, where a lookup finds it by the directory's names. */
static void take_state(struct weft_session *session, const struct weft_state *state,
		       struct weft_reader rest, u32 intents)
{
	const struct weft_record *next = weft_read(&rest);
	const struct weft_data *data =
		next ? weft_record_fixed(next, WEFT_REC_DATA, sizeof(*data)) : NULL;
	struct inode *inode = weft_inode_get(session, state);

	if (IS_ERR(inode))
		return;
	if (data && data->ino == state->attr.ino)
		weft_inline_install(weft_i(inode), state, data);
	else
		intents &= ~BIT(WEFT_TO_READ);
	WRITE_ONCE(weft_i(inode)->prefetched, intents);
	iput(inode);
}

static int take_window(struct weft_inode *dir, struct weft_op *op, struct weft_window *window)
{
	const struct weft_listing *answer = weft_op_reply(op, WEFT_REC_LISTING, sizeof(*answer));
	struct weft_reader all = weft_reader(op->bulk, op->call.request.bulk_received), rest = all;
	const struct weft_state *state;

	if (!answer)
		return -EIO;
	window->to = le32_to_cpu(answer->flags) & WEFT_LISTING_END ? WEFT_END_COOKIE :
								     le64_to_cpu(answer->cookie);
	if (window->to <= window->from || window->to > WEFT_END_COOKIE)
		return -EIO;
	while ((state = weft_read_type(&rest, WEFT_REC_STATE, sizeof(*state)))) {
		take_state(op->call.session, state, rest, window->intents);
		cond_resched();
	}
	if (READ_ONCE(dir->is_split) && window->intents)
		weft_names_note_seen(dir, all, op->call.session, le64_to_cpu(op->result->seq));
	else
		weft_names_fill(dir, all, window->from, window->to, weft_op_seq_for(op, dir));
	window->size = all.left;
	swap(window->records, op->bulk);
	return 0;
}

static int fetch_from(struct weft_session *holder, struct weft_inode *dir,
		      struct weft_window *window)
{
	struct weft_listing *call;
	struct weft_op *op;
	int error;

	op = weft_op_simple(holder, WEFT_OP_READDIR, WEFT_REC_LISTING, sizeof(*call), NULL, 0);
	if (!op)
		return -ENOMEM;
	call = weft_op_record(op);
	call->dir = cpu_to_le64(dir->vfs.i_ino);
	call->cookie = cpu_to_le64(window->from);
	call->flags = cpu_to_le32(flags_for(window->intents));
	/* An MDT of a release that knows no others would refuse the flag. */
	if (window->is_guess && weft_has_several_mdts(holder->mount))
		call->flags |= cpu_to_le32(WEFT_LISTING_GUESS);
	weft_op_show_capability(op, &dir->vfs);
	weft_op_follow(op, dir);
	error = weft_op_add_bulk(op, room_for(window->intents), WNET_BULK_IN);
	error = error ?: weft_op_ask(op);
	error = error ?: take_window(dir, op, window);
	weft_op_put(op);
	return error;
}

int weft_listing_fetch(struct weft_inode *dir, struct weft_window *window)
{
	for (;;) {
		struct weft_session *holder = weft_shards_holder(dir, window->from);
		int error = IS_ERR(holder) ? PTR_ERR(holder) : fetch_from(holder, dir, window);

		if (error != -EREMOTE || IS_ERR(holder))
			return error;
		error = weft_shards_redirect(dir, window->from, holder);
		if (error)
			return error;
	}
}
