// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/outbox.h"

#include <stdlib.h>

#define RECALLS_SIZE (16 << 10) /* in one request */

struct mdt_message {
	STAILQ_ENTRY(mdt_message) link;
	uint64_t needs;
	uint64_t session; /* by number, since it may end first */
	uint64_t session_opened;
	bool is_recall; /* the body is one struct weft_recall */
	void *handle;
	int status;
	size_t bulk_size;
	size_t size;
	uint64_t body[];
};

static struct mdt_message *queue(struct mdt *mdt, struct mdt_session *session, uint64_t needs,
				 const void *body, size_t size)
{
	struct mdt_message *message = weft_alloc(sizeof(*message) + size);

	message->needs = needs;
	message->size = size;
	memcpy(message->body, body, size);
	if (session) {
		message->session = mdt_session_id(session);
		message->session_opened = session->opened;
		session->nr_queued++;
	}
	STAILQ_INSERT_TAIL(&mdt->outbox, message, link);
	return message;
}

void mdt_outbox_reply(struct mdt *mdt, const struct mdt_request *request, int status)
{
	size_t size = status ? 0 : request->reply.used, bulk_size = status ? 0 : request->bulk_used;
	struct mdt_message *message;

	if (mdt->needs <= mdt->durable) {
		mdt->config.ops->reply(request->call.handle, status, request->reply.buffer, size,
				       bulk_size);
		return;
	}
	message = queue(mdt, mdt_session_find(mdt, le64_to_cpu(request->caller->session)),
			mdt->needs, request->reply.buffer, size);
	message->handle = request->call.handle;
	message->status = status;
	message->bulk_size = bulk_size;
}

static void send_recalls(struct mdt *mdt, struct mdt_session *session)
{
	if (!session->recalls.buffer)
		return;
	mdt->config.ops->recall(session->client, session->recalls.buffer, session->recalls.used);
	free(session->recalls.buffer);
	session->recalls = weft_writer(NULL, 0);
	LIST_REMOVE(session, recall_link);
}

/* Without a link it is dropped: the unanswered ones are repeated when there is one. */
static void gather_recall(struct mdt *mdt, struct mdt_session *session,
			  const struct weft_recall *recall)
{
	struct weft_writer *writer = &session->recalls;

	if (!session->client)
		return;
	if (writer->size - writer->used < WEFT_RECORD_SIZE(sizeof(*recall), 0)) {
		send_recalls(mdt, session);
		*writer = weft_writer(weft_realloc(NULL, RECALLS_SIZE, 1), RECALLS_SIZE);
		LIST_INSERT_HEAD(&mdt->to_recall, session, recall_link);
	}
	memcpy(weft_write(writer, WEFT_REC_RECALL, sizeof(*recall), NULL, 0), recall,
	       sizeof(*recall));
}

void mdt_outbox_recall(struct mdt *mdt, struct mdt_session *session,
		       const struct weft_recall *recall)
{
	bool writing = !STAILQ_EMPTY(&mdt->dirty_inodes);
	uint64_t needs = 0;

	if (recall->kind == WEFT_NOTICE_UNLINKED)
		needs = writing ? mdt->next_seq : mdt->written;
	if (session->nr_queued || needs > mdt->durable)
		queue(mdt, session, needs, recall, sizeof(*recall))->is_recall = true;
	else
		gather_recall(mdt, session, recall);
}

void mdt_outbox_set_link(struct mdt *mdt, struct mdt_session *session, void *link)
{
	send_recalls(mdt, session);
	if (link)
		mdt->config.ops->get_link(link);
	if (session->client)
		mdt->config.ops->put_link(session->client);
	session->client = link;
}

static void deliver(struct mdt *mdt, const struct mdt_message *message)
{
	struct mdt_session *session = mdt_session_find(mdt, message->session);

	if (session && session->opened == message->session_opened) {
		session->nr_queued--;
		if (message->is_recall)
			gather_recall(mdt, session, (const void *)message->body);
	}
	if (!message->is_recall)
		mdt->config.ops->reply(message->handle, message->status, message->body,
				       message->size, message->bulk_size);
}

void mdt_outbox_flush(struct mdt *mdt)
{
	struct mdt_message *message;

	while ((message = STAILQ_FIRST(&mdt->outbox)) && message->needs <= mdt->durable) {
		STAILQ_REMOVE_HEAD(&mdt->outbox, link);
		deliver(mdt, message);
		free(message);
	}
	while (!LIST_EMPTY(&mdt->to_recall))
		send_recalls(mdt, LIST_FIRST(&mdt->to_recall));
}

void mdt_outbox_free(struct mdt *mdt)
{
	struct mdt_message *message;

	while ((message = STAILQ_FIRST(&mdt->outbox))) {
		STAILQ_REMOVE_HEAD(&mdt->outbox, link);
		if (!message->is_recall)
			mdt->config.ops->reply(message->handle, -ESHUTDOWN, NULL, 0, 0);
		free(message);
	}
}
