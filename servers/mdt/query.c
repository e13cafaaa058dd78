// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/query.h"

#include <stdlib.h>
#include "servers/mdt/access.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/inline.h"
#include "servers/mdt/placement.h"
#include "servers/mdt/reserve.h"
#include "servers/mdt/xattr.h"

#define BYTES_PER_INODE 512 /* with a name, before compression: for the count of free ones */

int mdt_serve_statfs(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_map_query *map =
		mdt_request_find(request, WEFT_REC_MAP_QUERY, sizeof(*map));
	struct weft_space *space = mdt_reply_add(request, WEFT_REC_SPACE, sizeof(*space));

	if (map && mdt->map_version < le64_to_cpu(map->since))
		return -EAGAIN;
	mdt_measure_disk(mdt);
	mdt_saw(mdt, mdt->written);
	space->bytes = cpu_to_le64(mdt->disk.bytes);
	space->bytes_free = cpu_to_le64(mdt->disk.bytes_free);
	space->bytes_available = cpu_to_le64(mdt_room(mdt));
	space->inodes_free = cpu_to_le64(mdt_room(mdt) / BYTES_PER_INODE);
	space->inodes = cpu_to_le64(mdt->nr_inodes + mdt_room(mdt) / BYTES_PER_INODE);
	mdt_reply_scope(request);
	if (mdt->several) {
		struct weft_busy *busy = mdt_reply_add(request, WEFT_REC_BUSY, sizeof(*busy));

		busy->requests = cpu_to_le64(mdt->next_ticket);
	}
	return 0;
}

/* A move to another parent is never logged, so there is nothing to recall. */
static int find_parent(struct mdt *mdt, struct mdt_request *request, uint64_t dir,
		       struct mdt_entry *entry)
{
	int error = mdt_dir_get(mdt, dir, &entry->dir);

	error = error ?: mdt_await(mdt, request, entry->dir, entry->dir->reserved[WEFT_IDENTITY]);
	if (error || entry->dir == mdt->root || !mdt_nlink(entry->dir))
		return error ?: -ESTALE;
	entry->ino = le64_to_cpu(entry->dir->stored.parent);
	return mdt_is_far(mdt, entry->ino) ? 0 : mdt_dir_get(mdt, entry->ino, &entry->inode);
}

static int find_name(struct mdt *mdt, struct mdt_request *request, uint64_t dir,
		     struct mdt_bytes name, struct mdt_entry *entry)
{
	int status = mdt_entry_find(mdt, dir, name, entry) ?: mdt_await_name(mdt, request, entry);

	return status ?: mdt_see(mdt, request, entry->dir, WEFT_CONTENT, WEFT_READ);
}

static int find_current(struct mdt *mdt, struct mdt_request *request,
			const struct weft_lookup *lookup, struct mdt_entry *entry)
{
	struct mdt_bytes name = mdt_tail(lookup);
	int status;

	if (le32_to_cpu(lookup->flags) & ~WEFT_LOOKUP_DATA)
		return -EOPNOTSUPP;
	if (name.size == 2 && !memcmp(name.data, "..", 2))
		status = find_parent(mdt, request, le64_to_cpu(lookup->dir), entry);
	else
		status = find_name(mdt, request, le64_to_cpu(lookup->dir), name, entry);
	if (status || !entry->ino)
		return status;
	if (!entry->inode)
		return request->session->knows_mdts ? 0 : -EREMOTE;
	return mdt_see(mdt, request, entry->inode, WEFT_IDENTITY, WEFT_READ);
}

int mdt_serve_lookup(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_lookup *lookup =
		mdt_request_find(request, WEFT_REC_LOOKUP, sizeof(*lookup));
	struct weft_writer bulk = weft_writer(request->call.bulk, request->call.bulk_room);
	struct weft_result *result;
	struct mdt_entry entry = { 0 };
	struct mdt_hold *hold;
	int error;

	if (!lookup)
		return MDT_MALFORMED;
	error = find_current(mdt, request, lookup, &entry);
	if (error == MDT_WAIT)
		return error;
	result = mdt_reply_add(request, WEFT_REC_RESULT, sizeof(*result));
	result->error = cpu_to_le32(error ? -error : entry.ino ? 0 : ENOENT);
	if (error)
		return 0;
	result->ino = cpu_to_le64(entry.ino);
	if (mdt_is_far(mdt, entry.ino ?: mdt_ino(entry.dir))) {
		mdt_access_vouch(mdt, request, result->ino);
		result->seq = cpu_to_le64(mdt_next_seq(mdt));
		return 0;
	}
	hold = mdt_pin(mdt, request->session, entry.inode ?: entry.dir);
	if (entry.inode)
		mdt_offer_read(mdt, request, hold, WEFT_IDENTITY);
	mdt_offer_read(mdt, request, hold, WEFT_CONTENT);
	mdt_reply_state(mdt, request, hold, 0);
	if (le32_to_cpu(lookup->flags) & WEFT_LOOKUP_DATA) {
		/* It asks, so it has let go of any that it was sent. */
		hold->has_data = false;
		mdt_inline_offer(mdt, hold, &bulk);
		request->bulk_used = bulk.used;
	}
	result->seq = cpu_to_le64(mdt_next_seq(mdt));
	return 0;
}

static int get_subject(struct mdt *mdt, const struct mdt_request *request, struct mdt_inode **inode)
{
	const struct weft_inode_call *call =
		mdt_request_find(request, WEFT_REC_INODE, sizeof(*call));

	return call ? mdt_inode_get(mdt, le64_to_cpu(call->ino), inode) : MDT_MALFORMED;
}

int mdt_serve_readlink(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_inode_call *reply;
	struct mdt_inode *inode;
	int error = get_subject(mdt, request, &inode);

	if (error)
		return error;
	if (!S_ISLNK(mdt_mode(inode)))
		return -EINVAL;
	reply = weft_write(&request->reply, WEFT_REC_INODE, sizeof(*reply), inode->tail.data,
			   inode->tail.size);
	reply->ino = cpu_to_le64(mdt_ino(inode));
	return 0;
}

int mdt_serve_get_xattrs(struct mdt *mdt, struct mdt_request *request)
{
	struct mdt_bytes xattrs = { 0 };
	struct mdt_inode *inode;
	int error = get_subject(mdt, request, &inode);

	error = error ?: mdt_see(mdt, request, inode, WEFT_IDENTITY, WEFT_READ);
	error = error ?: mdt_xattrs_read(mdt, inode, &xattrs);

	if (!error && xattrs.size > request->call.bulk_room)
		error = -EMSGSIZE;
	if (!error) {
		struct mdt_hold *hold = mdt_pin(mdt, request->session, inode);

		if (xattrs.size)
			memcpy(request->call.bulk, xattrs.data, xattrs.size);
		request->bulk_used = xattrs.size;
		mdt_offer_read(mdt, request, hold, WEFT_IDENTITY);
		mdt_reply_state(mdt, request, hold, 0);
	}
	free(xattrs.data);
	return error;
}

int mdt_serve_get_layout(struct mdt *mdt, struct mdt_request *request)
{
	struct mdt_layout_buffer buffer;
	enum weft_layout_origin origin;
	struct weft_layout_info *info;
	struct mdt_inode *inode;
	struct mdt_bytes layout;
	int error = mdt->grace && request->session ? MDT_WAIT : get_subject(mdt, request, &inode);

	if (error)
		return error;
	if (!mdt_is_file(inode) && !mdt_is_dir(inode))
		return -EINVAL;
	/* A file always has one of its own. */
	layout = mdt_template_of(mdt, inode, &buffer, &origin);
	info = weft_write(&request->reply, WEFT_REC_LAYOUT_INFO, sizeof(*info), layout.data,
			  layout.size);
	info->origin = cpu_to_le32(mdt_has(inode, WEFT_ATTR_INLINE) ? WEFT_LAYOUT_INLINE : origin);
	return 0;
}

int mdt_serve_list_pools(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_writer bulk = weft_writer(request->call.bulk, request->call.bulk_room);
	struct weft_reader reader = weft_reader(mdt->settings->records, mdt->settings->size);
	const struct weft_pool *pool;

	while ((pool = weft_next_pool(&reader))) {
		struct weft_pool *copy = weft_write(&bulk, WEFT_REC_POOL, sizeof(*pool),
						    mdt_tail(pool).data, mdt_tail(pool).size);

		if (!copy)
			return -EMSGSIZE;
		*copy = *pool;
	}
	request->bulk_used = bulk.used;
	return 0;
}
