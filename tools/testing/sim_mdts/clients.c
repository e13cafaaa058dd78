// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/sim_mdts/clients.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "servers/common/base.h"
#include "tools/testing/sim_mdts/cluster.h"
#include "tools/testing/sim_mdts/history.h"

#define NR_NAMES 4
#define RENEW_MS 5000

#define FIND(type, structure) \
	((const struct structure *)weft_find(body, size, WEFT_REC_##type, sizeof(struct structure)))
#define ADD(type, structure, tail, size)                                                           \
	((struct structure *)weft_write(&request, WEFT_REC_##type, sizeof(struct structure), tail, \
					size))

struct session {
	struct line line;
	struct client *client;
	unsigned int index, life;
	uint64_t last_seq, next_ino, renew_at;
	bool is_calling, is_closed;
};

struct client {
	struct session sessions[NR_MDTS];
	struct operation operation;
	bool is_busy;
	uint64_t called;
	struct session *asked; /* NULL while the operation has yet to be sent */

	/* The last answer, which holds while this lease does. */
	uint64_t answer, leased_ino;
	enum weft_part leased_part;
};

static struct client clients[NR_CLIENTS];
static struct weft_writer request;
static unsigned int nr_calls;

static void begin(struct session *session, bool is_change)
{
	static uint64_t room[128];
	struct weft_caller *caller;

	request = weft_writer(room, sizeof(room));
	caller = ADD(CALLER, weft_caller, NULL, 0);
	caller->session = cpu_to_le64(1 + session->client - clients);
	caller->seq = cpu_to_le64(is_change ? ++session->last_seq : 0);
}

static void call(struct session *session, enum weft_opcode opcode, answer_fn answered)
{
	nr_calls++;
	cluster_call(&session->line, session->index, opcode, &request, answered, session);
}

static void succeeded(void *context, int status, const void *body, size_t size)
{
	const struct weft_ino_range *range = FIND(INO_RANGE, weft_ino_range);
	struct session *session = context;

	check(!status);
	nr_calls--;
	if (range)
		session->next_ino = le64_to_cpu(range->first);
}

static void tell(struct session *session, enum weft_session_verb verb, __le64 first_seq,
		 answer_fn answered)
{
	begin(session, false);
	*ADD(SESSION, weft_session_call, NULL, 0) =
		(struct weft_session_call){ cpu_to_le32(verb), cpu_to_le32(WEFT_SESSION_KNOWS_MDTS),
					    first_seq };
	call(session, WEFT_OP_SESSION, answered);
}

static void renewed(void *context, int status, const void *body, size_t size)
{
	const struct weft_session_info *info = FIND(SESSION_INFO, weft_session_info);
	struct session *session = context;

	succeeded(context, status, body, size);
	if (le32_to_cpu(info->flags) & WEFT_SESSION_MUST_RECLAIM) {
		tell(session, WEFT_SESSION_RECLAIMED, info->first_seq, renewed);
		return;
	}
	if (!session->renew_at) {
		begin(session, false);
		call(session, WEFT_OP_GET_INOS, succeeded);
	}
	session->renew_at = cluster.now + RENEW_MS;
	session->is_calling = false;
}

/* It reclaims nothing. */
static void keep_up(struct session *session)
{
	struct client *client = session->client;
	unsigned int life = cluster.servers[session->index].life;

	if (life != session->life && WEFT_INO_MDT(client->leased_ino) == session->index)
		client->leased_ino = 0;
	if (session->is_calling || (life == session->life && cluster.now < session->renew_at))
		return;
	session->life = life;
	session->is_calling = true;
	tell(session, session->renew_at ? WEFT_SESSION_RENEW : WEFT_SESSION_OPEN, 0, renewed);
}

static void trace(const struct client *client, int error)
{
	static const char *const verbs[] = { "lookup", "parent", "stat",   "create", "link",
					     "unlink", "rmdir",	 "rename", "split",  "chmod" };
	const struct operation *what = &client->operation;

	if (getenv("WEFT_SEED"))
		printf("# %" PRIu64 "-%" PRIu64 " ms: %s %" PRIx64 "/%c %" PRIx64
		       "/%c, flags %u, of %" PRIx64 ": %" PRIx64 ", %s\n",
		       client->called, cluster.now, verbs[what->verb], objects[what->dir].ino,
		       what->name, objects[what->new_dir].ino, what->new_name, what->flags,
		       objects[what->object].ino, client->answer, strerror(error));
}

static void use_cache(struct client *client)
{
	if (!client->leased_ino)
		return;
	tally.cached_answers++;
	trace(client, 0);
	history_call(client - clients, &client->operation);
	history_answer(client - clients, client->answer);
}

static void recalled(struct line *line, const struct weft_recall *recall)
{
	struct session *session = container_of(line, struct session, line);
	struct client *client = session->client;
	bool is_notice = recall->kind != WEFT_RECALL_PART;

	use_cache(client);
	if (le64_to_cpu(recall->ino) == client->leased_ino &&
	    (is_notice || recall->part == client->leased_part))
		client->leased_ino = 0;
	if (session->is_closed)
		return;
	begin(session, false);
	*ADD(HOLDING, weft_holding, NULL, 0) =
		(struct weft_holding){ .ino = recall->ino,
				       .seq = recall->seq,
				       .part = recall->part,
				       .flags = is_notice ? WEFT_HOLDING_FORGET : 0 };
	call(session, WEFT_OP_RETURN, succeeded);
}

static void finish(struct client *client, int error, uint64_t answer)
{
	const struct operation *operation = &client->operation;

	check(!error || error == ENOENT || error == ESTALE || error == EEXIST || error == EINVAL ||
	      error == ENOTEMPTY || error == ENOTDIR || error == EISDIR || error == ENODEV);
	client->is_busy = false;
	client->answer = error ? 0 : answer;
	trace(client, error);
	tally.changes += !error && operation->verb >= CREATE;
	if (operation->verb >= SPLIT)
		return;
	/* Its MDT has not heard of the one that was asked for, or the name has changed hands. */
	if (error == ENODEV || (error == ESTALE && operation->verb >= UNLINK))
		history_withdraw(client - clients);
	else
		history_answer(client - clients, client->answer);
	if (operation->verb == CREATE)
		objects[operation->object].ino = client->answer;
}

static void told_of_split(void *context, int status, const void *body, size_t size)
{
	const struct weft_split *split = FIND(SPLIT, weft_split);
	struct client *client = ((struct session *)context)->client;
	struct object *dir = &objects[client->operation.dir];

	nr_calls--;
	client->asked = NULL;
	if (status) {
		finish(client, -status, 0);
		return;
	}
	check(split);
	dir->nr_shards = le32_to_cpu(split->count);
	for (unsigned int i = 0; i < dir->nr_shards; i++)
		dir->shards[i] = le16_to_cpu(((const __le16 *)(split + 1))[i]);
}

static void answered(void *context, int status, const void *body, size_t size)
{
	const struct weft_result *result = FIND(RESULT, weft_result);
	const struct weft_state *state = FIND(STATE, weft_state);
	struct client *client = ((struct session *)context)->client;
	const struct operation *operation = &client->operation;
	int error = status ? -status : result ? (int)le32_to_cpu(result->error) : 0;
	__le64 dir = cpu_to_le64(objects[operation->dir].ino);

	nr_calls--;
	if (error == EREMOTE) {
		struct session *home = &client->sessions[WEFT_INO_MDT(le64_to_cpu(dir))];

		begin(home, false);
		ADD(INODE, weft_inode_call, NULL, 0)->ino = dir;
		call(home, WEFT_OP_GET_STRIPING, told_of_split);
		return;
	}
	/* The repetition of one that succeeded, whose inode has gone since. */
	if (operation->verb == CREATE && error == ESTALE && result->ino)
		error = 0;
	if (operation->verb == STAT)
		finish(client, error, error ? 0 : le32_to_cpu(state->attr.nlink));
	else
		finish(client, error, error ? 0 : le64_to_cpu(result->ino));
	client->leased_part = error ? WEFT_CONTENT : WEFT_IDENTITY;
	if (state && state->mode[client->leased_part] &&
	    (operation->verb == LOOKUP || operation->verb == STAT))
		client->leased_ino = le64_to_cpu(state->attr.ino);
}

static unsigned int holder_of(const struct operation *operation)
{
	static const uint8_t key[WEFT_HASH_KEY_SIZE] = HASH_KEY;
	const struct object *dir = &objects[operation->dir];
	uint8_t name = operation->name;
	__le64 hash;

	if (operation->verb == STAT)
		return WEFT_INO_MDT(objects[operation->object].ino);
	if (!dir->nr_shards || operation->verb == PARENT || operation->verb >= SPLIT)
		return WEFT_INO_MDT(dir->ino);
	crypto_shorthash_siphash24((void *)&hash, &name, 1, key);
	return dir->shards[weft_shard_of(le64_to_cpu(hash) >> 1, dir->nr_shards)];
}

static __le64 ino_at(uint16_t dir, uint16_t name)
{
	const struct tree *tree = history_tree();

	for (const struct entry *at = tree->entries; at < tree->entries + tree->count; at++)
		if (at->dir == dir && at->name == name)
			return cpu_to_le64(objects[at->object].ino);
	return 0;
}

static struct weft_striping any_striping(void)
{
	return (struct weft_striping){ cpu_to_le16(pick(2) ? 1 : 2 + pick(NR_MDTS - 1)),
				       cpu_to_le16(pick(cluster.nr_mdts)), 0, 0 };
}

static void add_create(struct session *session, const struct operation *operation)
{
	uint64_t room[4] = { 0 };
	struct weft_writer more = weft_writer(room + 1, sizeof(room) - 8);
	bool is_dir = objects[operation->object].is_dir;

	*(char *)room = operation->name;
	if (is_dir && pick(2))
		*(struct weft_striping *)weft_write(&more, WEFT_REC_STRIPING,
						    sizeof(struct weft_striping), NULL, 0) =
			any_striping();
	*ADD(CREATE, weft_create, room, 8 + more.used) =
		(struct weft_create){ .dir = cpu_to_le64(objects[operation->dir].ino),
				      .ino = cpu_to_le64(session->next_ino++),
				      .mode = cpu_to_le32(is_dir ? S_IFDIR : S_IFIFO),
				      .name_size = cpu_to_le16(1) };
}

/* Returns the opcode. */
static enum weft_opcode add_records(struct session *session, const struct operation *operation)
{
	const char names[] = { operation->name, operation->new_name };
	__le64 dir = cpu_to_le64(objects[operation->dir].ino);
	__le64 ino = cpu_to_le64(objects[operation->object].ino);

	switch (operation->verb) {
	case LOOKUP:
		ADD(LOOKUP, weft_lookup, names, 1)->dir = dir;
		return WEFT_OP_LOOKUP;
	case PARENT:
		ADD(LOOKUP, weft_lookup, "..", 2)->dir = dir;
		return WEFT_OP_LOOKUP;
	case STAT:
		*ADD(WANT, weft_want, NULL, 0) =
			(struct weft_want){ .ino = ino, .flags = cpu_to_le32(WEFT_WANT_IDENTITY) };
		return WEFT_OP_LEASE;
	case CREATE:
		add_create(session, operation);
		break;
	case LINK:
		*ADD(LINK, weft_link, names, 1) = (struct weft_link){ .dir = dir, .ino = ino };
		break;
	case UNLINK:
	case RMDIR:
		*ADD(UNLINK, weft_link, names, 1) = (struct weft_link){
			.dir = dir,
			.ino = ino_at(operation->dir, operation->name),
			.flags = cpu_to_le32(operation->verb == RMDIR ? WEFT_UNLINK_DIR : 0),
		};
		break;
	case RENAME:
		*ADD(RENAME, weft_rename, names, 2) = (struct weft_rename){
			.old_dir = dir,
			.new_dir = cpu_to_le64(objects[operation->new_dir].ino),
			.ino = ino_at(operation->dir, operation->name),
			.replaced_ino = ino_at(operation->new_dir, operation->new_name),
			.flags = cpu_to_le32(operation->flags),
			.old_name_size = cpu_to_le32(1),
		};
		break;
	case SPLIT:
		*ADD(SET_STRIPING, weft_set_striping, NULL, 0) = (struct weft_set_striping){
			.ino = dir, .striping.count = cpu_to_le16(2 + pick(NR_MDTS))
		};
		break;
	case CHMOD:
		*ADD(SETATTR, weft_setattr, NULL, 0) =
			(struct weft_setattr){ .ino = dir,
					       .valid = cpu_to_le32(WEFT_SET_MODE),
					       .mode = cpu_to_le32(pick(01000)) };
	}
	return WEFT_OP_BATCH;
}

/* Returns zero if it finds none. */
static uint16_t any_object(bool is_dir)
{
	const struct tree *tree = history_tree();

	for (int tries = 0; tree->count && tries < 4; tries++) {
		uint16_t object = tree->entries[pick(tree->count)].object;

		if (objects[object].ino && objects[object].is_dir == is_dir)
			return object;
	}
	return 0;
}

/* Half of the time, it goes for a name that another client is busy with. */
static void any_name(uint16_t *dir, uint16_t *name, bool is_taken)
{
	const struct operation *rival = &clients[pick(NR_CLIENTS)].operation;
	const struct tree *tree = history_tree();
	const struct entry *entry = &tree->entries[pick(tree->count ?: 1)];

	if (rival->dir && pick(2)) {
		bool is_new = rival->verb == RENAME && pick(2);

		*name = is_new ? rival->new_name : rival->name;
		*dir = is_new ? rival->new_dir : rival->dir;
	} else if (is_taken && objects[entry->dir].ino) {
		*dir = entry->dir;
		*name = entry->name;
	} else {
		*dir = any_object(true) ?: ROOT;
		*name = 'a' + pick(NR_NAMES);
	}
}

static void choose(struct client *client)
{
	static const enum verb verbs[] = { LOOKUP, LOOKUP, LOOKUP, PARENT, STAT,  CREATE,
					   CREATE, CREATE, LINK,   UNLINK, RMDIR, RMDIR,
					   RENAME, RENAME, RENAME, RENAME, SPLIT, CHMOD };
	struct operation next = { .verb = verbs[pick(ARRAY_SIZE(verbs))], .flags = pick(3) };
	bool adds = next.verb == CREATE || next.verb == LINK;

	any_name(&next.dir, &next.name, !adds);
	any_name(&next.new_dir, &next.new_name, pick(2));
	if (adds && history_tree()->count >= MAX_ENTRIES / 2)
		return;
	next.object = next.verb == CREATE ? history_add_object(pick(2)) : any_object(false);
	if (!next.object && (next.verb == STAT || next.verb == LINK))
		return;
	client->operation = next;
	client->is_busy = true;
	client->called = cluster.now;
	client->asked = NULL;
	client->leased_ino = 0;
	if (next.verb < SPLIT)
		history_call(client - clients, &client->operation);
}

static void work(struct client *client)
{
	struct session *session = &client->sessions[holder_of(&client->operation)];

	if (client->asked || !session->next_ino)
		return;
	client->asked = session;
	begin(session, client->operation.verb >= CREATE);
	call(session, add_records(session, &client->operation), answered);
}

static bool are_idle(void)
{
	for (int i = 0; i < NR_CLIENTS; i++)
		if (clients[i].is_busy)
			return false;
	return !nr_calls;
}

static void close_sessions(void)
{
	for (struct client *client = clients; client < clients + NR_CLIENTS; client++) {
		client->leased_ino = 0;
		for (unsigned int i = 0; i < cluster.nr_mdts; i++) {
			client->sessions[i].is_closed = true;
			tell(&client->sessions[i], WEFT_SESSION_CLOSE, 0, succeeded);
		}
	}
}

void clients_act(bool leave)
{
	if (clients[0].sessions[0].is_closed)
		return;
	for (struct client *client = clients; client < clients + NR_CLIENTS; client++) {
		for (unsigned int i = 0; i < cluster.nr_mdts; i++)
			keep_up(&client->sessions[i]);
		if (!client->is_busy && !leave && !pick(client->leased_ino ? 60 : 2)) {
			use_cache(client);
			choose(client);
		}
		if (client->is_busy)
			work(client);
	}
	if (leave && are_idle())
		close_sessions();
}

bool clients_have_left(void)
{
	return clients[0].sessions[0].is_closed && are_idle();
}

void clients_begin(void)
{
	for (struct client *client = clients; client < clients + NR_CLIENTS; client++) {
		*client = (struct client){ 0 };
		for (unsigned int i = 0; i < NR_MDTS; i++)
			client->sessions[i] = (struct session){ .line.recalled = recalled,
								.client = client,
								.index = i };
	}
}
