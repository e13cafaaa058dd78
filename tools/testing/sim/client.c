// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <sys/stat.h>

#include "servers/common/base.h"
#include "tools/testing/sim/sim.h"

#define FIND(packet, type, structure)                                                         \
	((const struct structure *)weft_find((packet)->body, (packet)->size, WEFT_REC_##type, \
					     sizeof(struct structure)))

bool client_trusts(const struct client *client)
{
	return world.now < client->trusted_until;
}

void *call_begin(struct client *client, struct call *call, enum weft_opcode opcode,
		 unsigned int type, size_t size, const char *tail)
{
	struct weft_caller *caller;

	call->id = ++world.last_id;
	call->opcode = opcode;
	call->started = world.now;
	call->writer = weft_writer(call->body, sizeof(call->body));
	caller = weft_write(&call->writer, WEFT_REC_CALLER, sizeof(*caller), NULL, 0);
	caller->session = cpu_to_le64(client->session);
	if (opcode == WEFT_OP_BATCH || opcode == WEFT_OP_LOG) {
		caller->seq = cpu_to_le64(++client->last_seq);
		caller->slot = cpu_to_le16(pick(3));
	}
	return type ? weft_write(&call->writer, type, size, tail, strlen(tail)) : NULL;
}

static void send_call(struct client *client, enum call_kind kind,
		      void (*answered)(struct client *client, const struct packet *reply))
{
	client->calls[kind].answered = answered;
	world_send(client, &client->calls[kind]);
}

void client_reset(struct client *client)
{
	*client = (struct client){
		.connection = client->connection,
		.silent_until = client->silent_until,
		.frozen = client->frozen,
		.done = client->done,
		.session = ++world.last_id,
	};
}

static int index_of(__le64 ino)
{
	for (int inode = 0; inode < NR_INODES; inode++)
		if (world.inos[inode] == le64_to_cpu(ino))
			return inode;
	return -1;
}

static void tell(struct client *client, enum weft_session_verb verb);

static void reclaimed(struct client *client, const struct packet *reply)
{
	check(!reply->status);
	tally.reclaims++;
	tell(client, WEFT_SESSION_RECLAIMED);
}

static void reclaim(struct client *client)
{
	struct call *call = &client->calls[SESSION_CALL];

	client->min_seq = client->first_seq;
	call_begin(client, call, WEFT_OP_RECLAIM, 0, 0, "");
	for (int inode = 0; inode < NR_INODES; inode++) {
		struct weft_holding *holding;

		if (!client->pinned[inode])
			continue;
		holding = weft_write(&call->writer, WEFT_REC_HOLDING, sizeof(*holding), NULL, 0);
		holding->ino = cpu_to_le64(world.inos[inode]);
		holding->seq = cpu_to_le64(client->seq[inode]);
		for (int part = 0; part < WEFT_PARTS; part++)
			holding->mode[part] = client->leases[inode][part].mode;
	}
	send_call(client, SESSION_CALL, reclaimed);
}

static void session_answered(struct client *client, const struct packet *reply)
{
	const struct weft_session_info *info = FIND(reply, SESSION_INFO, weft_session_info);

	check(!reply->status && info);
	client->open = true;
	client->first_seq = le64_to_cpu(info->first_seq);
	if (le32_to_cpu(info->flags) & WEFT_SESSION_MUST_RECLAIM)
		reclaim(client);
	else
		client->trusted_until = client->calls[SESSION_CALL].started + LEASE_MS * 9 / 10;
}

static void tell(struct client *client, enum weft_session_verb verb)
{
	struct weft_session_call *call =
		call_begin(client, &client->calls[SESSION_CALL], WEFT_OP_SESSION, WEFT_REC_SESSION,
			   sizeof(*call), "");

	call->verb = cpu_to_le32(verb);
	call->first_seq = cpu_to_le64(client->first_seq);
	client->renew_at = world.now + LEASE_MS / 4;
	send_call(client, SESSION_CALL, session_answered);
}

void client_connected(struct client *client)
{
	for (int kind = 0; kind < CALL_KINDS; kind++)
		if (client->calls[kind].id)
			world_send(client, &client->calls[kind]);
	client->renew_at = 0;
}

static struct weft_holding *owe(struct client *client, __le64 ino, uint64_t seq, int part)
{
	check(client->nr_owed < ARRAY_SIZE(client->owed));
	client->owed[client->nr_owed] =
		(struct weft_holding){ .ino = ino, .seq = cpu_to_le64(seq), .part = part };
	return &client->owed[client->nr_owed++];
}

static void answer_recall(struct client *client, int inode, enum weft_part part)
{
	struct weft_lease *lease = &client->leases[inode][part];
	struct weft_holding *holding;

	weft_lease_answer(lease, client->seq[inode]);
	holding = owe(client, cpu_to_le64(world.inos[inode]), lease->seq, part);
	holding->mode[part] = lease->mode;
	holding->flags = pick(2) ? WEFT_HOLDING_WRITING : 0;
}

static void returned(struct client *client, const struct packet *reply)
{
	(void)client;
	check(!reply->status);
}

static void give_back(struct client *client)
{
	struct call *call = &client->calls[RETURN_CALL];
	struct weft_holding *holding;

	for (int inode = 0; inode < NR_INODES; inode++) {
		bool in_use = client->calls[WORK_CALL].id && client->uses_content &&
			      client->inode == inode;

		for (int part = 0; part < WEFT_PARTS; part++)
			if (client->leases[inode][part].recalled && !in_use && !pick(3))
				answer_recall(client, inode, part);
	}
	if (call->id || !client->nr_owed)
		return;
	call_begin(client, call, WEFT_OP_RETURN, 0, 0, "");
	while (client->nr_owed &&
	       (holding = weft_write(&call->writer, WEFT_REC_HOLDING, sizeof(*holding), NULL, 0)))
		*holding = client->owed[--client->nr_owed];
	send_call(client, RETURN_CALL, returned);
}

/* Of the files that it makes it keeps nothing. */
static void take_recall(struct client *client, const struct weft_recall *recall)
{
	uint64_t seq = le64_to_cpu(recall->seq);
	int inode = index_of(recall->ino);

	if (inode < 0) {
		owe(client, recall->ino, seq, recall->part)->flags = WEFT_HOLDING_FORGET;
	} else if (recall->kind == WEFT_RECALL_PART) {
		client->seq[inode] = max(client->seq[inode], seq);
		weft_lease_recall(&client->leases[inode][recall->part], seq, recall->keep);
	}
}

static void take_state(struct client *client, const struct weft_state *state)
{
	uint64_t seq = le64_to_cpu(state->seq), size = le64_to_cpu(state->attr.size);
	int inode = index_of(state->attr.ino);
	struct weft_lease *content;
	bool held;

	if (inode < 0 || seq < client->min_seq)
		return;
	content = &client->leases[inode][WEFT_CONTENT];
	held = content->mode != WEFT_NONE;
	client->pinned[inode] = true;
	client->seq[inode] = max(client->seq[inode], seq);
	for (int part = 0; part < WEFT_PARTS; part++)
		weft_lease_grant(&client->leases[inode][part], seq, state->mode[part]);
	if (inode < NR_DIRS || held || content->mode == WEFT_NONE || !client_trusts(client))
		return;
	tally.directs += content->mode == WEFT_DIRECT;
	check(size >= world.least_size[inode] && size <= world.most_size[inode]);
	world.least_size[inode] = size;
}

void client_receive(struct client *client, const struct packet *packet)
{
	struct weft_reader reader = weft_reader(packet->body, packet->size);
	const struct weft_recall *recall;
	const struct weft_state *state;
	struct call *call = client->calls;

	if (!packet->id) {
		while ((recall = weft_read_type(&reader, WEFT_REC_RECALL, sizeof(*recall))))
			take_recall(client, recall);
		return;
	}
	while (call < client->calls + CALL_KINDS && call->id != packet->id)
		call++;
	if (call == client->calls + CALL_KINDS) {
		tally.repeats++;
		return;
	}
	if (packet->status == -WEFT_EEVICTED) {
		check(!client_trusts(client));
		tally.evictions++;
		client_reset(client);
		return;
	}
	while ((state = weft_read_type(&reader, WEFT_REC_STATE, sizeof(*state))))
		take_state(client, state);
	call->id = 0;
	client->done += call == &client->calls[WORK_CALL];
	call->answered(client, packet);
}

static void got_inos(struct client *client, const struct packet *reply)
{
	check(!reply->status);
	client->next_ino = le64_to_cpu(FIND(reply, INO_RANGE, weft_ino_range)->first);
}

/* A change that took effect twice would fail here. */
static uint64_t expect_success(const struct packet *reply)
{
	const struct weft_result *result = FIND(reply, RESULT, weft_result);

	check(!reply->status && result && !result->error && le32_to_cpu(result->done) == 1);
	return le64_to_cpu(result->seq);
}

static void expect_no_stale_listing(const struct client *changer, int dir, uint64_t seq)
{
	for (const struct client *other = world.clients; other < world.clients + NR_CLIENTS;
	     other++)
		check(other == changer || !client_trusts(other) ||
		      !weft_lease_covers(&other->leases[dir][WEFT_CONTENT], seq));
}

static void created(struct client *client, const struct packet *reply)
{
	expect_no_stale_listing(client, client->name->dir, expect_success(reply));
	client->name->state = PRESENT;
}

static void unlinked(struct client *client, const struct packet *reply)
{
	expect_no_stale_listing(client, client->name->dir, expect_success(reply));
	client->name->state = ABSENT;
}

static void committed(struct client *client, const struct packet *reply)
{
	expect_success(reply);
	world.least_size[client->inode] = max(world.least_size[client->inode], client->size);
}

static void commit(struct client *client, int file)
{
	struct weft_commit *commit = call_begin(client, &client->calls[WORK_CALL], WEFT_OP_BATCH,
						WEFT_REC_COMMIT, sizeof(*commit), "");

	client->size = ++world.most_size[file];
	commit->ino = cpu_to_le64(world.inos[file]);
	commit->seq = cpu_to_le64(client->seq[file]);
	commit->size = cpu_to_le64(client->size);
	commit->flags = cpu_to_le32(WEFT_COMMIT_SIZE | (pick(2) ? WEFT_COMMIT_SETTLE : 0));
	send_call(client, WORK_CALL, committed);
}

static void create(struct client *client, int dir, bool logged)
{
	struct weft_create *create;
	char text[16];

	sprintf(text, "%u", world.nr_names);
	client->name = &world.names[world.nr_names++];
	*client->name = (struct name){ UNKNOWN, dir, client->next_ino++ };
	create = call_begin(client, &client->calls[WORK_CALL], logged ? WEFT_OP_LOG : WEFT_OP_BATCH,
			    WEFT_REC_CREATE, sizeof(*create), text);
	create->dir = cpu_to_le64(world.inos[dir]);
	create->ino = cpu_to_le64(client->name->ino);
	create->mode = cpu_to_le32(S_IFIFO | 0600);
	create->name_size = cpu_to_le16(strlen(text));
	tally.logs += logged;
	send_call(client, WORK_CALL, created);
}

static void unlink_name(struct client *client, struct name *name)
{
	struct weft_link *link;
	char text[24];

	sprintf(text, "%td", name - world.names);
	client->name = name;
	name->state = UNKNOWN;
	link = call_begin(client, &client->calls[WORK_CALL], WEFT_OP_BATCH, WEFT_REC_UNLINK,
			  sizeof(*link), text);
	link->dir = cpu_to_le64(world.inos[name->dir]);
	link->ino = cpu_to_le64(name->ino);
	send_call(client, WORK_CALL, unlinked);
}

static void leased(struct client *client, const struct packet *reply)
{
	(void)client;
	check(!reply->status);
}

static void lease(struct client *client, int inode)
{
	struct weft_want *want = call_begin(client, &client->calls[WORK_CALL], WEFT_OP_LEASE,
					    WEFT_REC_WANT, sizeof(*want), "");
	bool writing = inode >= NR_DIRS && pick(2);

	want->ino = cpu_to_le64(world.inos[inode]);
	want->content = writing ? WEFT_WRITE : WEFT_READ;
	want->end = cpu_to_le64(1 + ((uint64_t)!pick(50) << 31));
	want->flags = cpu_to_le32(pick(writing ? 8 : 4));
	send_call(client, WORK_CALL, leased);
}

static bool may_change(const struct client *client, int inode)
{
	const struct weft_lease *content = &client->leases[inode][WEFT_CONTENT];

	return client_trusts(client) && content->mode == WEFT_WRITE && !content->recalled;
}

static void work(struct client *client)
{
	struct name *name = world.nr_names ? &world.names[pick(world.nr_names)] : NULL;
	int inode = pick(2) ? client->inode : (int)pick(NR_INODES);
	bool has_room = world.nr_names < MAX_NAMES;

	client->inode = inode;
	client->uses_content = may_change(client, inode) && (inode >= NR_DIRS || has_room);
	if (!client->next_ino) {
		call_begin(client, &client->calls[WORK_CALL], WEFT_OP_GET_INOS, 0, 0, "");
		send_call(client, WORK_CALL, got_inos);
	} else if (client->uses_content && inode >= NR_DIRS) {
		commit(client, inode);
	} else if (client->uses_content) {
		create(client, inode, true);
	} else if (inode == 1 && client != &world.clients[world.now / 8000 % NR_CLIENTS]) {
		/* This directory has one user at a time, who therefore gets to log. */
		client->inode = 0;
	} else if (inode >= NR_DIRS || !has_room || !pick(3)) {
		lease(client, inode);
	} else if (name && name->state == PRESENT && name->dir == inode) {
		unlink_name(client, name);
	} else {
		create(client, inode, false);
	}
}

void client_act(struct client *client)
{
	if (!client->calls[SESSION_CALL].id && world.now >= client->renew_at)
		tell(client, client->open ? WEFT_SESSION_RENEW : WEFT_SESSION_OPEN);
	if (!client->open)
		return;
	give_back(client);
	if (!client->calls[WORK_CALL].id && !pick(4))
		work(client);
}
