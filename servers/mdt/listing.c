// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/listing.h"

#include <stdlib.h>
#include <sys/param.h>

#include "servers/mdt/inline.h"
#include "servers/mdt/reserve.h"

#define KNOWN_FLAGS \
	(WEFT_LISTING_STATES | WEFT_LISTING_DATA | WEFT_LISTING_WRITE | WEFT_LISTING_GUESS)
/* A listing waits for a slow holder while it hears from it, and briefly for one that may be dead. */
#define QUIET_MS 2000
#define LONGEST_WAIT_MS 15000
/* About how many times larger than its DIRENT an entry is, so that few names are read in vain. */
#define STATE_FACTOR 8
#define DATA_FACTOR 32
#define LEAST_NAMES 4096

struct listing {
	struct mdt *mdt;
	struct mdt_request *request;
	uint32_t flags;
	bool takes_over; /* the names are about to be changed, and by nobody else */
	uint64_t cookie; /* where to go on */
	uint64_t end; /* above the cookies of this shard */
	uint64_t heard; /* last, from any holder that it waits for */
	struct weft_writer out;
};

static const struct weft_dirent *next_dirent(struct weft_reader *reader)
{
	return weft_read_type(reader, WEFT_REC_DIRENT, sizeof(struct weft_dirent));
}

/* The other session that may have logged changes of the inode, if that is cheap to undo. */
static struct mdt_hold *find_writer(const struct listing *listing, struct mdt_inode *inode)
{
	struct mdt_hold *hold;

	if (inode->nr_prepared ||
	    !(inode->held[WEFT_IDENTITY][WEFT_WRITE] + inode->held[WEFT_CONTENT][WEFT_WRITE]))
		return NULL;
	LIST_FOREACH(hold, &inode->holds, of_inode)
		if (hold->session != listing->request->session &&
		    (mdt_held(hold, WEFT_IDENTITY) == WEFT_WRITE ||
		     mdt_held(hold, WEFT_CONTENT) == WEFT_WRITE))
			break;
	return hold && !mdt_session_is_silent(listing->mdt, hold->session) ? hold : NULL;
}

static bool awaits(struct listing *listing, const struct mdt_hold *hold, enum weft_part part)
{
	if (!mdt_is_recalling(hold, part))
		return false;
	listing->heard = MAX(listing->heard, hold->session->heard);
	return true;
}

/* Returns whether the part is on its way back. */
static bool ask_writer(struct listing *listing, struct mdt_inode *inode, enum weft_part part)
{
	struct mdt_hold *hold = find_writer(listing, inode);

	if (!listing->request->patience && mdt_held(hold, part) == WEFT_WRITE)
		mdt_recall_if_idle(listing->mdt, hold, part);
	return awaits(listing, hold, part);
}

/* A guess is not worth disturbing a crowd. Returns whether the part is on its way back. */
static bool ask_sole_holder(struct listing *listing, struct mdt_inode *inode, enum weft_part part)
{
	struct mdt *mdt = listing->mdt;
	struct mdt_hold *own = mdt_hold_find(mdt, listing->request->session, mdt_ino(inode)), *hold;

	if (!listing->takes_over || mdt_others_conflicting(inode, own, part, WEFT_WRITE) != 1)
		return false;
	LIST_FOREACH(hold, &inode->holds, of_inode)
		if (hold != own && mdt_held(hold, part))
			break;
	if (mdt_session_is_silent(mdt, hold->session))
		return false;
	if (!listing->request->patience)
		mdt_recall(mdt, hold, part, WEFT_NONE);
	return awaits(listing, hold, part);
}

static bool ask_for_entry(struct listing *listing, struct mdt_inode *inode)
{
	bool identity = ask_sole_holder(listing, inode, WEFT_IDENTITY) ||
			ask_writer(listing, inode, WEFT_IDENTITY);

	return (!mdt_is_dir(inode) && ask_writer(listing, inode, WEFT_CONTENT)) || identity;
}

/* Asks once, and all together, for what others have made and let go of. Returns whether to wait. */
static bool wait_for_holders(struct listing *listing, struct mdt_inode *dir,
			     struct weft_reader names)
{
	struct mdt_request *request = listing->request;
	const struct weft_dirent *dirent;
	struct mdt *mdt = listing->mdt;
	struct mdt_inode *inode, *last;

	last = ask_sole_holder(listing, dir, WEFT_CONTENT) ? dir : NULL;
	while ((dirent = next_dirent(&names)))
		if (!mdt_inode_peek(mdt, le64_to_cpu(dirent->ino), &inode) &&
		    ask_for_entry(listing, inode))
			last = inode;
	if (!last)
		return false;
	if (!request->patience)
		request->asked = mdt->now;
	request->patience = MIN(MAX(request->asked, listing->heard) + QUIET_MS,
				request->asked + LONGEST_WAIT_MS);
	if (mdt->now >= request->patience)
		return false;
	mdt_watch(mdt, request, last);
	return true;
}

static void offer_write(const struct listing *listing, struct mdt_hold *hold, enum weft_part part)
{
	/* Its own recalls are no sign of another's interest. */
	if (listing->takes_over)
		hold->inode->shared_until = 0;
	if (listing->flags & WEFT_LISTING_WRITE)
		mdt_offer_write(listing->mdt, listing->request, hold, part);
}

static void add_news(struct listing *listing, struct mdt_inode *inode)
{
	struct mdt *mdt = listing->mdt;
	struct mdt_hold *hold = mdt_pin(mdt, listing->request->session, inode);
	enum weft_mode identity = mdt_held(hold, WEFT_IDENTITY),
		       content = mdt_held(hold, WEFT_CONTENT);
	bool data;

	offer_write(listing, hold, WEFT_IDENTITY);
	mdt_offer_read(mdt, listing->request, hold, WEFT_IDENTITY);
	if (!(listing->flags & WEFT_LISTING_WRITE) || mdt_is_dir(inode) ||
	    listing->flags & WEFT_LISTING_STATES)
		mdt_offer_read(mdt, listing->request, hold, WEFT_CONTENT);
	data = listing->flags & WEFT_LISTING_DATA && mdt_inline_news(hold);
	if (data || content != mdt_held(hold, WEFT_CONTENT))
		mdt_write_state(mdt, &listing->out, hold, true);
	else if (identity != mdt_held(hold, WEFT_IDENTITY) || !hold->state_seq)
		mdt_write_state(mdt, &listing->out, hold, false);
	if (data)
		mdt_inline_offer(mdt, hold, &listing->out);
}

/* Returns whether it fitted. */
static bool add_entry(struct listing *listing, const struct weft_dirent *dirent)
{
	size_t size = weft_record_size(weft_record_of(dirent)), room = size;
	struct weft_writer *out = &listing->out;
	struct mdt_inode *inode = NULL;

	/* Its lookup will report an inode that cannot be read. */
	if (!mdt_inode_get(listing->mdt, le64_to_cpu(dirent->ino), &inode) &&
	    (inode->reserved[WEFT_IDENTITY] ||
	     mdt_others_holding(
		     inode, mdt_hold_find(listing->mdt, listing->request->session, mdt_ino(inode)),
		     WEFT_IDENTITY, WEFT_WRITE)))
		inode = NULL;
	if (inode)
		room += WEFT_RECORD_SIZE(sizeof(struct weft_vouched_state), inode->tail.size);
	if (inode && listing->flags & WEFT_LISTING_DATA && mdt_has_inline_data(inode))
		room += WEFT_RECORD_SIZE(sizeof(struct weft_data),
					 le64_to_cpu(inode->stored.attr.size));
	if (room > out->size - out->used)
		return false;
	memcpy(out->buffer + out->used, weft_record_of(dirent), size);
	out->used += size;
	if (inode)
		add_news(listing, inode);
	return true;
}

/* Returns whether all fitted. Names that share a cookie stay together. */
static bool add_entries(struct listing *listing, struct weft_reader names)
{
	const struct weft_dirent *dirent;
	size_t used = 0;
	__le64 cookie = 0;

	while ((dirent = next_dirent(&names))) {
		if (dirent->cookie != cookie) {
			cookie = dirent->cookie;
			used = listing->out.used;
		}
		if (!add_entry(listing, dirent)) {
			listing->out.used = used;
			listing->cookie = le64_to_cpu(cookie);
			return false;
		}
	}
	return true;
}

/* Sets *@end if this MDT has no more. Returns 0, MDT_WAIT or an error. */
static int list(struct listing *listing, struct mdt_inode *dir, bool *end)
{
	size_t factor = listing->flags & WEFT_LISTING_DATA ? DATA_FACTOR : STATE_FACTOR;
	size_t size = listing->out.size / factor + LEAST_NAMES;
	struct weft_writer names =
		listing->flags ? weft_writer(weft_realloc(NULL, size, 1), size) : listing->out;
	int status = mdt_names_list(listing->mdt, dir, &listing->cookie, listing->end - 1, &names);

	*end = status > 0;
	status = status < 0 ? status : 0;
	if (!listing->flags) {
		listing->out = names;
		return status;
	}
	if (!status && wait_for_holders(listing, dir, weft_reader(names.buffer, names.used)))
		status = MDT_WAIT;
	if (!status && !add_entries(listing, weft_reader(names.buffer, names.used)))
		*end = false;
	free(names.buffer);
	return status;
}

static int find_shard(struct listing *listing, uint64_t ino, bool is_guess, struct mdt_inode **dir)
{
	struct mdt *mdt = listing->mdt;
	int status = mdt_piece_get(mdt, ino, dir);
	unsigned int count;

	if (!status && is_guess && (*dir)->reserved[WEFT_CONTENT])
		return -EBUSY;
	status = status ?: mdt_await_names(mdt, listing->request, *dir);
	if (status || !mdt_holds_cookie(mdt, *dir, listing->cookie))
		return status ?: -EREMOTE;
	count = mdt_nr_shards(*dir);
	listing->end =
		count ? mdt_shard_start(
				weft_shard_of(MIN(listing->cookie, WEFT_LAST_COOKIE), count) + 1,
				count) :
			UINT64_MAX;
	return mdt_see(mdt, listing->request, *dir, WEFT_CONTENT, WEFT_READ);
}

static void reply_state(const struct listing *listing, struct mdt_inode *dir)
{
	struct mdt *mdt = listing->mdt;
	struct mdt_hold *hold = mdt_pin(mdt, listing->request->session, dir);

	offer_write(listing, hold, WEFT_CONTENT);
	/* It may be removed next. */
	if (dir != mdt->root)
		offer_write(listing, hold, WEFT_IDENTITY);
	mdt_offer_read(mdt, listing->request, hold, WEFT_CONTENT);
	mdt_reply_state(mdt, listing->request, hold, 0);
}

int mdt_serve_readdir(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_listing *from =
		mdt_request_find(request, WEFT_REC_LISTING, sizeof(*from));
	struct listing listing = {
		.mdt = mdt,
		.request = request,
		.out = weft_writer(request->call.bulk, request->call.bulk_room),
	};
	struct weft_result *result;
	struct weft_listing *next;
	struct mdt_inode *dir;
	uint32_t flags;
	bool end;
	int status;

	if (!from)
		return MDT_MALFORMED;
	flags = le32_to_cpu(from->flags);
	listing.flags = flags & ~WEFT_LISTING_GUESS;
	listing.cookie = le64_to_cpu(from->cookie);
	if (flags & ~KNOWN_FLAGS)
		return -EOPNOTSUPP;
	status = find_shard(&listing, le64_to_cpu(from->dir), flags & WEFT_LISTING_GUESS, &dir);
	if (status)
		return status;
	listing.takes_over = listing.flags & WEFT_LISTING_WRITE &&
			     !mdt_others_were_active(mdt, dir, mdt_session_id(request->session));
	status = list(&listing, dir, &end);
	if (status)
		return status;
	if (!end && !listing.out.used)
		return -EMSGSIZE;
	if (end && listing.end <= WEFT_LAST_COOKIE) {
		listing.cookie = listing.end;
		end = false;
	}

	request->bulk_used = listing.out.used;
	result = mdt_reply_add(request, WEFT_REC_RESULT, sizeof(*result));
	if (!mdt_is_far(mdt, mdt_ino(dir)))
		reply_state(&listing, dir);
	result->seq = cpu_to_le64(mdt_next_seq(mdt));
	next = mdt_reply_add(request, WEFT_REC_LISTING, sizeof(*next));
	next->dir = from->dir;
	next->cookie = cpu_to_le64(listing.cookie);
	next->flags = cpu_to_le32(end ? WEFT_LISTING_END : 0);
	return 0;
}
