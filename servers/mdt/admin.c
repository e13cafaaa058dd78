// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/admin.h"

#include <stdlib.h>

#include "servers/mdt/lease.h"

static const struct weft_selection *selection_of(const struct mdt_request *request)
{
	return mdt_request_find(request, WEFT_REC_SELECTION, sizeof(struct weft_selection));
}

static int by_number(const void *a, const void *b)
{
	return mdt_session_id(*(void *const *)a) < mdt_session_id(*(void *const *)b) ? -1 : 1;
}

static bool add_client(struct mdt *mdt, struct weft_writer *bulk, const struct mdt_session *session)
{
	struct weft_client *client = weft_write(bulk, WEFT_REC_CLIENT, sizeof(*client),
						session->host.data, session->host.size);

	if (!client)
		return false;
	client->session = cpu_to_le64(mdt_session_id(session));
	client->silent_ms = cpu_to_le64(mdt->now - session->heard);
	client->inodes = cpu_to_le64(session->nr_holds);
	client->recalls = cpu_to_le32(session->nr_recalls);
	client->flags = cpu_to_le32((session->must_reclaim ? WEFT_CLIENT_RECLAIMING : 0) |
				    (mdt_session_is_silent(mdt, session) ? WEFT_CLIENT_SILENT : 0));
	client->addr = session->addr;
	return true;
}

int mdt_serve_list_clients(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_writer bulk = weft_writer(request->call.bulk, request->call.bulk_room);
	const struct weft_selection *after = selection_of(request);
	struct mdt_session *session, **sorted;
	size_t count = 0;

	if (!after)
		return MDT_MALFORMED;
	sorted = weft_realloc(NULL, mdt->sessions.count, sizeof(session));
	LIST_FOREACH(session, &mdt->all_sessions, link)
		if (mdt_session_id(session) > le64_to_cpu(after->session))
			sorted[count++] = session;
	qsort(sorted, count, sizeof(session), by_number);
	for (size_t i = 0; i < count && add_client(mdt, &bulk, sorted[i]); i++)
		;
	free(sorted);
	request->bulk_used = bulk.used;
	return count && !bulk.used ? -EMSGSIZE : 0;
}

static unsigned int recalled_parts(const struct mdt_hold *hold)
{
	unsigned int parts = 0;

	for (int part = 0; part < WEFT_PARTS; part++)
		parts |= mdt_is_recalling(hold, part) << part;
	return parts;
}

static bool is_selected(const struct mdt_hold *hold, uint64_t ino)
{
	return ino ? mdt_ino(hold->inode) == ino :
		     hold->nr_locks || hold->lock_wait == MDT_WAITING || recalled_parts(hold);
}

static bool add_holder(struct weft_writer *bulk, const struct mdt_hold *hold)
{
	struct weft_holder *holder = weft_write(bulk, WEFT_REC_HOLDER, sizeof(*holder),
						hold->locker ? hold->locker->locks : NULL,
						hold->nr_locks * sizeof(struct weft_lock));

	if (!holder)
		return false;
	holder->session = cpu_to_le64(mdt_session_id(hold->session));
	holder->ino = cpu_to_le64(mdt_ino(hold->inode));
	for (int part = 0; part < WEFT_PARTS; part++)
		holder->mode[part] = mdt_held(hold, part);
	holder->recalled = recalled_parts(hold);
	holder->flags = hold->lock_wait == MDT_WAITING ? WEFT_HOLDER_WAITING : 0;
	return true;
}

int mdt_serve_list_holders(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_writer bulk = weft_writer(request->call.bulk, request->call.bulk_room);
	const struct weft_selection *selection = selection_of(request);
	const struct weft_hash_node *node = NULL;

	if (!selection)
		return MDT_MALFORMED;
	while ((node = weft_hash_walk(&mdt->holds, node))) {
		const struct mdt_hold *hold = container_of(node, struct mdt_hold, node);

		if (is_selected(hold, le64_to_cpu(selection->ino)) && !add_holder(&bulk, hold))
			break;
	}
	if (node)
		mdt_reply_add(request, WEFT_REC_SELECTION, sizeof(*selection));
	request->bulk_used = bulk.used;
	return 0;
}

int mdt_serve_evict(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_selection *selection = selection_of(request);
	struct mdt_session *session;

	if (!selection)
		return MDT_MALFORMED;
	session = mdt_session_find(mdt, le64_to_cpu(selection->session));
	if (session)
		mdt_session_evict(mdt, session, "an administrator asked for it");
	return 0;
}

int mdt_serve_dump(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_writer bulk = weft_writer(request->call.bulk, request->call.bulk_room);
	const struct weft_dump *from = mdt_request_find(request, WEFT_REC_DUMP, sizeof(*from));
	int status;

	/* An older weftctl would take this MDT for all, and remove an OST that the others use. */
	if (mdt->several && from && !from->snapshot &&
	    !(le32_to_cpu(from->flags) & WEFT_DUMP_KNOWS_MDTS))
		return -EPROTONOSUPPORT;
	status = weft_dumps_serve(mdt_store_dumps(mdt->store), request->call.body,
				  request->call.body_size, mdt->now, &request->reply, &bulk);
	mdt_saw(mdt, mdt->written);
	request->bulk_used = bulk.used;
	return status == -EBADMSG ? MDT_MALFORMED : status;
}
