// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "utils/weftctl/crowd.h"

#define HOLDING_SIZE WEFT_RECORD_SIZE(sizeof(struct weft_holding), 0)
#define RETURNS_AT_ONCE 64
#define DATA_ROOM 4096
#define PAUSE_NS 100000000

void weftctl_member_fail(struct weftctl_member *member, int error)
{
	struct weftctl_crowd *crowd = member->crowd;

	if (!crowd->error) {
		crowd->error = error;
		crowd->failed_mdt = member->mdt;
	}
	pthread_cond_signal(&crowd->changed);
}

static void *begin(struct weftctl_member *member, struct weftctl_message *message,
		   enum weft_opcode opcode, unsigned int type, size_t size, const char *tail)
{
	struct weft_caller *caller = (void *)(message->room + 1);

	message->body = weft_begin_request(message->room, sizeof(message->room));
	caller->session = cpu_to_le64(member->session);
	caller->seq = cpu_to_le64(opcode == WEFT_OP_BATCH ? ++member->last_seq : 0);
	message->request.opcode = opcode;
	message->request.flags = message == &member->work ? 0 : WNET_URGENT;
	message->request.bulk_size = 0;
	return type ? weft_write(&message->body, type, size, tail, tail ? strlen(tail) : 0) : NULL;
}

static void send_message(struct weftctl_member *member, struct weftctl_message *message)
{
	message->request.service = member->mdt;
	message->request.body = message->room;
	message->request.body_size = message->body.used;
	message->busy = true;
	member->crowd->nr_busy++;
	wnet_submit(member->peer, &message->request);
}

/* The message frees the records when it is answered. */
static void send_records(struct weftctl_member *member, struct weftctl_message *message,
			 enum weft_opcode opcode, struct weft_writer *records)
{
	begin(member, message, opcode, 0, 0, NULL);
	message->request.flags |= WNET_BULK_OUT;
	message->request.bulk = records->buffer;
	message->request.bulk_size = records->used;
	*records = weft_writer(NULL, 0);
	send_message(member, message);
}

static struct weft_session_call *begin_session(struct weftctl_member *member,
					       struct weftctl_message *message,
					       enum weft_session_verb verb)
{
	struct weft_session_call *call =
		begin(member, message, WEFT_OP_SESSION, WEFT_REC_SESSION, sizeof(*call),
		      verb == WEFT_SESSION_OPEN ? "weftctl-bench" : NULL);

	call->verb = cpu_to_le32(verb);
	call->flags = cpu_to_le32(WEFT_SESSION_KNOWS_SCOPES | WEFT_SESSION_KNOWS_MDTS);
	return call;
}

static void add_holding(struct weft_writer *records, const struct weft_holding *holding)
{
	if (records->size - records->used < HOLDING_SIZE) {
		records->size = 2 * records->size + 4 * HOLDING_SIZE;
		records->buffer = weft_realloc(records->buffer, records->size, 1);
	}
	memcpy(weft_write(records, WEFT_REC_HOLDING, sizeof(*holding), NULL, 0), holding,
	       sizeof(*holding));
}

static void attend(struct weftctl_member *member)
{
	if (member->crowd->error || !member->is_open)
		return;
	if (!member->giving.busy && member->returns.used &&
	    (member->returns_are_due || member->returns.used >= RETURNS_AT_ONCE * HOLDING_SIZE)) {
		member->returns_are_due = false;
		send_records(member, &member->giving, WEFT_OP_RETURN, &member->returns);
	}
	if (!member->upkeep.busy && member->must_renew) {
		member->must_renew = false;
		begin_session(member, &member->upkeep, WEFT_SESSION_RENEW);
		send_message(member, &member->upkeep);
	}
}

static struct weft_holding *find_held(const struct weftctl_member *member, __le64 ino)
{
	for (struct weft_holding *held = member->held;
	     held && held < member->held + member->nr_held; held++)
		if (held->ino == ino)
			return held;
	return NULL;
}

static void forget(struct weftctl_member *member, __le64 ino, __le64 seq)
{
	struct weft_holding *held = find_held(member, ino);

	if (held)
		*held = member->held[--member->nr_held];
	add_holding(&member->returns,
		    &(struct weft_holding){ .ino = ino, .seq = seq, .flags = WEFT_HOLDING_FORGET });
}

static void take_state(struct weftctl_member *member, const struct weft_state *state)
{
	struct weft_holding *held;

	if (!member->crowd->keeps_leases) {
		forget(member, state->attr.ino, state->seq);
		return;
	}
	held = find_held(member, state->attr.ino) ?:
						    weftctl_append(&member->held, &member->nr_held);
	*held = (struct weft_holding){ .ino = state->attr.ino, .seq = state->seq };
	memcpy(held->mode, state->mode, sizeof(held->mode));
}

static void take_recall(struct weftctl_member *member, const struct weft_recall *recall)
{
	struct weft_holding *held = find_held(member, recall->ino);

	member->returns_are_due = true;
	if (recall->kind == WEFT_NOTICE_UNLINKED || recall->kind == WEFT_NOTICE_COLD)
		forget(member, recall->ino, recall->seq);
	if (recall->kind != WEFT_RECALL_PART || recall->part >= WEFT_PARTS)
		return;
	member->crowd->nr_recalls++;
	if (held) {
		held->mode[recall->part] = WEFT_NONE;
		held->seq = recall->seq;
	}
	add_holding(&member->returns, &(struct weft_holding){ .ino = recall->ino,
							      .seq = recall->seq,
							      .part = recall->part });
}

static void take_notice(void *context, struct wnet_incoming *incoming)
{
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	struct weftctl_member *member = incoming->peer_context;
	struct weftctl_crowd *crowd = context;
	const struct weft_recall *recall;

	pthread_mutex_lock(&crowd->lock);
	while ((recall = weft_read_type(&reader, WEFT_REC_RECALL, sizeof(*recall))))
		take_recall(member, recall);
	attend(member);
	pthread_mutex_unlock(&crowd->lock);
	wnet_reply(incoming, 0, NULL, 0, 0);
}

static void end_reclaim(struct weftctl_member *member)
{
	begin_session(member, &member->upkeep, WEFT_SESSION_RECLAIMED)->first_seq =
		member->first_seq;
	send_message(member, &member->upkeep);
}

static void take_session_info(struct weftctl_member *member, const struct wnet_request *request)
{
	const struct weft_session_info *info = weft_find(request->reply, request->reply_size,
							 WEFT_REC_SESSION_INFO, sizeof(*info));
	struct weft_writer records = { 0 };

	if (!info)
		return;
	member->renew_ms = weft_now_ms() + le32_to_cpu(info->lease_ms) / 4;
	if (le32_to_cpu(info->flags) & WEFT_SESSION_MUST_RECLAIM &&
	    request == &member->upkeep.request) {
		member->crowd->nr_reclaims++;
		member->first_seq = info->first_seq;
		for (size_t i = 0; i < member->nr_held; i++)
			add_holding(&records, &member->held[i]);
		if (records.used)
			send_records(member, &member->upkeep, WEFT_OP_RECLAIM, &records);
		else
			end_reclaim(member);
	} else if (member->is_away && !member->must_renew) {
		member->is_away = false;
		member->crowd->nr_away--;
		member->crowd->recovered(member);
	}
}

static void take_work(struct weftctl_member *member, const struct wnet_request *request)
{
	struct weft_reader reader = weft_reader(request->reply, request->reply_size);
	const struct weft_state *state;

	while ((state = weft_read_type(&reader, WEFT_REC_STATE, sizeof(*state))))
		take_state(member, state);
	if (request->opcode == WEFT_OP_SESSION)
		member->is_open =
			weft_find(request->reply, request->reply_size, WEFT_REC_SESSION_INFO, 0) &&
			!member->renew_ms;
	take_session_info(member, request);
	member->crowd->nr_answers++;
	member->crowd->answered(member);
}

static void take_answer(struct weftctl_member *member, struct weftctl_message *message)
{
	struct weftctl_crowd *crowd = member->crowd;
	struct wnet_request *request = &message->request;

	pthread_mutex_lock(&crowd->lock);
	message->busy = false;
	if (message != &member->work) {
		free(request->bulk);
		request->bulk = NULL;
	}
	/* A renewal may cross the session's end. */
	if (request->status && (member->is_open || message == &member->work))
		weftctl_member_fail(member, request->status);
	else if (message == &member->work)
		take_work(member, request);
	else if (request->opcode == WEFT_OP_RECLAIM && !request->status)
		end_reclaim(member);
	else if (!request->status)
		take_session_info(member, request);
	attend(member);
	if (!--crowd->nr_busy)
		pthread_cond_signal(&crowd->changed);
	pthread_mutex_unlock(&crowd->lock);
}

static void work_done(struct wnet_request *request)
{
	struct weftctl_member *member = container_of(request, struct weftctl_member, work.request);

	take_answer(member, &member->work);
}

static void upkeep_done(struct wnet_request *request)
{
	struct weftctl_member *member =
		container_of(request, struct weftctl_member, upkeep.request);

	take_answer(member, &member->upkeep);
}

static void giving_done(struct wnet_request *request)
{
	struct weftctl_member *member =
		container_of(request, struct weftctl_member, giving.request);

	take_answer(member, &member->giving);
}

static void connected(void *context)
{
	struct weftctl_member *member = context;

	pthread_mutex_lock(&member->crowd->lock);
	member->must_renew = member->is_open;
	if (member->is_away)
		member->crowd->reconnected(member);
	attend(member);
	pthread_mutex_unlock(&member->crowd->lock);
}

static void disconnected(void *context, int error)
{
	struct weftctl_member *member = context;

	pthread_mutex_lock(&member->crowd->lock);
	if (error == -EMFILE || error == -EADDRNOTAVAIL || error == -EKEYREJECTED)
		weftctl_member_fail(member, error);
	if (member->is_open && !member->is_away) {
		member->is_away = true;
		member->crowd->nr_away++;
	}
	pthread_mutex_unlock(&member->crowd->lock);
}

void *weftctl_member_begin(struct weftctl_member *member, enum weft_opcode opcode,
			   unsigned int type, size_t size, const char *tail)
{
	return begin(member, &member->work, opcode, type, size, tail);
}

void weftctl_member_begin_session(struct weftctl_member *member, enum weft_session_verb verb)
{
	begin_session(member, &member->work, verb);
	member->is_open = false;
}

void weftctl_member_send(struct weftctl_member *member)
{
	struct wnet_request *request = &member->work.request;
	const struct weft_lookup *lookup = weft_find(member->work.room, member->work.body.used,
						     WEFT_REC_LOOKUP, sizeof(*lookup));

	if (lookup && lookup->flags) {
		request->flags |= WNET_BULK_IN;
		request->bulk_size = DATA_ROOM;
	}
	send_message(member, &member->work);
}

void weftctl_member_flush(struct weftctl_member *member)
{
	member->returns_are_due = member->returns.used;
	attend(member);
}

void weftctl_crowd_wait(struct weftctl_crowd *crowd)
{
	uint64_t now = weft_now_ms(), until = weft_clock_ns(CLOCK_REALTIME) + PAUSE_NS;

	for (struct weftctl_member *member = crowd->members;
	     member < crowd->members + crowd->nr_members; member++) {
		if (member->is_open && !member->upkeep.busy && now >= member->renew_ms) {
			member->must_renew = true;
			attend(member);
		}
	}
	pthread_cond_timedwait(&crowd->changed, &crowd->lock,
			       &(struct timespec){ until / 1000000000, until % 1000000000 });
}

static int add_member(struct weftctl_crowd *crowd, struct weftctl_member *member,
		      const struct weft_map_entry *mdt)
{
	struct wnet_peer_config config = {
		.addrs = mdt->addrs,
		.nr_addrs = mdt->nr_addrs,
		.alternatives = true,
		.connected = connected,
		.failed = disconnected,
		.context = member,
	};
	char *room = weft_realloc(NULL, DATA_ROOM + WNET_MAX_BODY, 1);

	member->crowd = crowd;
	member->mdt = mdt->target;
	weft_random(&member->session, sizeof(member->session));
	member->work.request = (struct wnet_request){ .bulk = room,
						      .reply = room + DATA_ROOM,
						      .reply_room = WNET_MAX_BODY,
						      .done = work_done };
	member->upkeep.request = (struct wnet_request){ .reply = member->upkeep_reply,
							.reply_room = sizeof(member->upkeep_reply),
							.done = upkeep_done };
	member->giving.request.done = giving_done;
	return wnet_peer_create(crowd->node, &config, &member->peer);
}

int weftctl_crowd_create(struct weftctl_crowd *crowd, const struct weftctl_admin *admin)
{
	struct wnet_node_config config = {
		.realm = admin->fs.name,
		.key = admin->fs.key,
		.features = WEFT_FEATURES,
		.request = take_notice,
		.context = crowd,
	};
	int error = wnet_node_create(&config, &crowd->node);

	pthread_mutex_init(&crowd->lock, NULL);
	pthread_cond_init(&crowd->changed, NULL);
	crowd->admin = admin;
	crowd->nr_members = crowd->count * admin->nr_mdts;
	crowd->members = weft_alloc(crowd->nr_members * sizeof(*crowd->members));
	for (size_t i = 0; !error && i < crowd->nr_members; i++)
		error = add_member(
			crowd, &crowd->members[i],
			&weftctl_find_target(admin, weftctl_mdt(admin, i % admin->nr_mdts))->entry);
	return error;
}

void weftctl_crowd_destroy(struct weftctl_crowd *crowd)
{
	if (crowd->node)
		wnet_node_stop(crowd->node);
	for (struct weftctl_member *member = crowd->members;
	     member < crowd->members + crowd->nr_members; member++) {
		if (member->peer)
			wnet_peer_destroy(member->peer);
		free(member->work.request.bulk);
		free(member->returns.buffer);
		free(member->held);
	}
	if (crowd->node)
		wnet_node_destroy(crowd->node);
	free(crowd->members);
}
