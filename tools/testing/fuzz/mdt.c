// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests to an MDT, and what it finds in its store. */
#include <sys/queue.h>
#include <sys/stat.h>

#include "servers/common/base.h"
#include "servers/common/scope.h"
#include "servers/mdt/mdt.h"
#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/servers/memory_store.h"

#define DISK_BYTES (1ULL << 34)
#define SETTLED_FILE 100
#define READ_EVENTS 0x1f0
#define CHANGED_IN_SCOPE 0x1f1
#define DECIDED 0x1f2
#define NR_MDTS 3
#define FAR_DIR (1ULL << WEFT_INO_MDT_SHIFT | 2)

/* The mgt target has DUMP, whose code the two share. */
const uint16_t fuzz_goals[] = {
	WEFT_OP_STATFS,
	WEFT_OP_SESSION,
	WEFT_OP_RECLAIM,
	WEFT_OP_RETURN,
	WEFT_OP_GET_INOS,
	WEFT_OP_LOOKUP,
	WEFT_OP_LEASE,
	WEFT_OP_READDIR,
	WEFT_OP_READLINK,
	WEFT_OP_GET_XATTRS,
	WEFT_OP_GET_LAYOUT,
	WEFT_OP_BATCH,
	WEFT_OP_TEST_LOCK,
	WEFT_OP_LOG,
	WEFT_OP_LIST_CLIENTS,
	WEFT_OP_LIST_HOLDERS,
	WEFT_OP_EVICT,
	WEFT_OP_READ,
	WEFT_REC_CREATE,
	WEFT_REC_LINK,
	WEFT_REC_UNLINK,
	WEFT_REC_RENAME,
	WEFT_REC_SETATTR,
	WEFT_REC_SET_XATTR,
	WEFT_REC_SET_LAYOUT,
	WEFT_REC_COMMIT,
	WEFT_REC_SET_LOCK,
	WEFT_REC_STORE,
	WEFT_REC_REPAIR,
	WEFT_OP_QUOTA_GRANT,
	WEFT_OP_GET_QUOTA,
	WEFT_OP_SET_QUOTA,
	WEFT_OP_LIST_POOLS,
	WEFT_OP_CHANGELOG,
	WEFT_OP_BEGIN_MIGRATION,
	WEFT_REC_SET_PROJECT,
	WEFT_REC_END_MIGRATION,
	READ_EVENTS,
	CHANGED_IN_SCOPE,
	WEFT_OP_GET_STRIPING,
	WEFT_OP_PAUSE,
	WEFT_REC_SET_STRIPING,
	WEFT_OP_ASK,
	WEFT_OP_CLIMB,
	WEFT_OP_PROMISE,
	WEFT_OP_FILL,
	WEFT_OP_RESOLVE,
	WEFT_OP_INQUIRE,
	WEFT_OP_COPY,
	WEFT_OP_GET_USAGE,
	DECIDED,
	0,
};

static const struct shape {
	uint16_t opcode, record;
} shapes[] = {
#define ASK(opcode, record)                         \
	{                                           \
		WEFT_OP_##opcode, WEFT_REC_##record \
	}
	ASK(STATFS, SPACE),
	ASK(SESSION, SESSION),
	ASK(RECLAIM, HOLDING),
	ASK(RETURN, HOLDING),
	ASK(GET_INOS, SPACE),
	ASK(LOOKUP, LOOKUP),
	ASK(LEASE, WANT),
	ASK(READDIR, LISTING),
	ASK(READLINK, INODE),
	ASK(GET_XATTRS, INODE),
	ASK(GET_LAYOUT, INODE),
	ASK(TEST_LOCK, SET_LOCK),
	ASK(LIST_CLIENTS, SELECTION),
	ASK(LIST_HOLDERS, SELECTION),
	ASK(EVICT, SELECTION),
	ASK(DUMP, DUMP),
	ASK(READ, EXTENT),
	ASK(BATCH, CREATE),
	ASK(BATCH, LINK),
	ASK(BATCH, UNLINK),
	ASK(BATCH, RENAME),
	ASK(BATCH, SETATTR),
	ASK(BATCH, SET_XATTR),
	ASK(BATCH, SET_LAYOUT),
	ASK(BATCH, COMMIT),
	ASK(BATCH, SET_LOCK),
	ASK(BATCH, STORE),
	ASK(BATCH, REPAIR),
	ASK(LOG, CREATE),
	ASK(LOG, UNLINK),
	ASK(LOG, RENAME),
	ASK(LOG, STORE),
};

static const struct shape site_shapes[] = {
	ASK(QUOTA_GRANT, QUOTA_GRANT),
	ASK(QUOTA_GRANT, GROWTH),
	ASK(GET_QUOTA, QUOTA),
	ASK(SET_QUOTA, QUOTA),
	ASK(LIST_POOLS, SPACE),
	ASK(CHANGELOG, CHANGELOG),
	ASK(BEGIN_MIGRATION, SET_LAYOUT),
	ASK(BATCH, END_MIGRATION),
	ASK(BATCH, SET_PROJECT),
};

static const struct shape spread_shapes[] = {
	ASK(GET_STRIPING, INODE),
	ASK(PAUSE, PAUSE),
	ASK(BATCH, SET_STRIPING),
};

static const struct shape peer_shapes[] = {
	ASK(ASK, QUESTION),    ASK(CLIMB, CLIMB),     ASK(PROMISE, PROMISE), ASK(FILL, PROMISE),
	ASK(RESOLVE, PROMISE), ASK(INQUIRE, PROMISE), ASK(COPY, COPY),	     ASK(GET_USAGE, USAGE),
};

struct peer_call {
	STAILQ_ENTRY(peer_call) link;
	struct mdt_peer_call *call;
	enum weft_opcode opcode;
};

struct request {
	struct mdt_call call;
	uint16_t goal;
};

static struct mdt *mdt;
static uint64_t now, last_seq, first_seq, free_bytes;
static bool calling[3], fuzzing;
static STAILQ_HEAD(, peer_call) peer_calls = STAILQ_HEAD_INITIALIZER(peer_calls);
static struct weft_promise last_promise; /* that it gave, or asked for */
static unsigned int nr_mdts;
static struct weft_scope scope;
static uint64_t room[2][(WEFT_XATTRS_MAX + WNET_MAX_BODY) / 8];

static void release(struct request *request)
{
	free((void *)request->call.body);
	free(request->call.bulk);
	free(request);
}

static void reply(void *handle, int status, const void *body, size_t size, size_t bulk_size)
{
	const struct weft_result *result = weft_find(body, size, WEFT_REC_RESULT, sizeof(*result));
	const struct weft_session_info *info =
		weft_find(body, size, WEFT_REC_SESSION_INFO, sizeof(*info));
	const struct weft_promise *promise =
		weft_find(body, size, WEFT_REC_PROMISE, sizeof(*promise));
	struct request *request = handle;

	assert(size <= WNET_MAX_BODY && weft_records_are_whole(body, size));
	assert(status <= 0 && bulk_size <= request->call.bulk_room);
	if (fuzzing && !status && !(result && result->error)) {
		fuzz_reached(request->call.opcode);
		fuzz_reached(request->goal);
		if (request->call.opcode == WEFT_OP_CHANGELOG && bulk_size)
			fuzz_reached(READ_EVENTS);
		if (request->goal && weft_scope_is_confined(&request->call.scope))
			fuzz_reached(CHANGED_IN_SCOPE);
	}
	if (info)
		first_seq = le64_to_cpu(info->first_seq);
	if (promise)
		last_promise = *promise;
	release(request);
}

static void reject(void *handle, const char *why)
{
	assert(*why);
	release(handle);
}

static void recall(void *link, const void *records, size_t size)
{
	assert(link && weft_records_are_whole(records, size));
}

static void keep_link(void *link)
{
	assert(link);
}

static void call_ost(void *context, unsigned int ost, enum weft_opcode opcode, const void *records,
		     size_t size)
{
	(void)context;
	(void)opcode;
	assert(ost < ARRAY_SIZE(calling) && !calling[ost] && weft_records_are_whole(records, size));
	calling[ost] = true;
}

static void call_mdt(void *context, unsigned int index, enum weft_opcode opcode,
		     const void *records, size_t size, struct mdt_peer_call *call)
{
	const struct weft_promise *promise =
		weft_find(records, size, WEFT_REC_PROMISE, sizeof(*promise));
	struct peer_call *noted = weft_alloc(sizeof(*noted));

	(void)context;
	assert(index && size <= WEFT_CALL_MAX && weft_records_are_whole(records, size));
	if (promise)
		last_promise = *promise;
	if (opcode == WEFT_OP_RESOLVE && promise->flags)
		fuzz_reached(DECIDED);
	noted->call = call;
	noted->opcode = opcode;
	STAILQ_INSERT_TAIL(&peer_calls, noted, link);
}

static void measure_disk(void *context, struct mdt_disk *disk)
{
	(void)context;
	*disk = (struct mdt_disk){ DISK_BYTES, free_bytes, free_bytes };
}

static uint64_t now_ms(void *context)
{
	(void)context;
	return now;
}

static struct weft_cluster_view *make_view(void)
{
	struct weft_cluster_view *view =
		weft_alloc(sizeof(*view) + ARRAY_SIZE(calling) * sizeof(*view->osts) +
			   NR_MDTS * sizeof(struct weft_mdt_view));

	view->hash_key[0] = 1;
	for (; view->nr_osts < ARRAY_SIZE(calling); view->nr_osts++)
		view->osts[view->nr_osts] = (struct weft_ost_view){
			view->nr_osts, false, DISK_BYTES, DISK_BYTES >> view->nr_osts, 1, false
		};
	for (; view->nr_mdts < nr_mdts; view->nr_mdts++)
		weft_view_mdts(view)[view->nr_mdts].index = view->nr_mdts;
	return view;
}

static void start(size_t cache_bytes)
{
	static const struct mdt_ops ops = {
		.reply = reply,
		.reject = reject,
		.recall = recall,
		.get_link = keep_link,
		.put_link = keep_link,
		.call_ost = call_ost,
		.measure_disk = measure_disk,
		.now_ms = now_ms,
		.call_mdt = call_mdt,
	};
	struct mdt_config config = {
		.path = "",
		.name = "MDT0",
		.lease_ms = 5000,
		.max_holds = 8,
		.cache_bytes = cache_bytes,
		.ops = &ops,
	};
	struct weft_cluster_view *view = make_view();

	memset(calling, 0, sizeof(calling));
	if (mdt_open(&config, view, &mdt))
		mdt = NULL;
	free(view);
}

static void stop(void)
{
	struct peer_call *noted;

	mdt_close(mdt);
	while ((noted = STAILQ_FIRST(&peer_calls))) {
		STAILQ_REMOVE_HEAD(&peer_calls, link);
		free(noted);
	}
}

static void sync_all(void)
{
	uint64_t mark = mdt_sync_wanted(mdt);

	mdt_sync(mdt);
	if (mark)
		mdt_synced(mdt, mark);
}

static struct weft_writer begin(unsigned int session)
{
	struct weft_writer body = weft_writer(room[0], WNET_MAX_BODY);
	struct weft_caller *caller = weft_write(&body, WEFT_REC_CALLER, sizeof(*caller), NULL, 0);

	caller->session = cpu_to_le64(session);
	caller->seq = cpu_to_le64(++last_seq);
	caller->slot = cpu_to_le16(last_seq % 4);
	return body;
}

static void submit(struct shape shape, const struct weft_writer *body, size_t bulk_size,
		   size_t bulk_room)
{
	struct request *request = weft_alloc(sizeof(*request));

	request->goal =
		shape.record >= WEFT_REC_FIRST_CHANGE && shape.opcode != WEFT_OP_BEGIN_MIGRATION ?
			shape.record :
			0;
	request->call = (struct mdt_call){
		.handle = request,
		.link = &calling[last_seq % 2],
		.opcode = shape.opcode,
		.scope = scope,
		.body = fuzz_exact(body->buffer, body->used),
		.body_size = body->used,
		.bulk = bulk_room ? malloc(bulk_room) : fuzz_exact(room[1], bulk_size),
		.bulk_size = bulk_size,
		.bulk_room = bulk_room,
	};
	mdt_submit(mdt, &request->call);
}

static void tell(unsigned int session, enum weft_session_verb verb)
{
	struct weft_writer body = begin(session);
	struct weft_session_call *call =
		weft_write(&body, WEFT_REC_SESSION, sizeof(*call), NULL, 0);

	call->verb = cpu_to_le32(verb);
	call->flags = cpu_to_le32(WEFT_SESSION_KNOWS_SCOPES | WEFT_SESSION_KNOWS_MDTS);
	call->first_seq = cpu_to_le64(first_seq);
	submit((struct shape)ASK(SESSION, SESSION), &body, 0, 0);
}

static void create(uint64_t dir, uint64_t ino, const char *text, mode_t mode, uint32_t flags)
{
	struct weft_writer body = begin(1);
	struct weft_create *create =
		weft_write(&body, WEFT_REC_CREATE, sizeof(*create), text, strlen(text));

	create->dir = cpu_to_le64(dir);
	create->ino = cpu_to_le64(ino);
	create->mode = cpu_to_le32(mode);
	create->flags = cpu_to_le32(flags);
	create->name_size = cpu_to_le16(1);
	create->path_size = cpu_to_le16(strlen(text) - 1);
	submit((struct shape)ASK(BATCH, CREATE), &body, 0, 0);
}

/* Sessions 1 and 2, and inodes 2 to 5. */
static void populate(void)
{
	for (unsigned int session = 1; session <= 2; session++) {
		struct weft_writer body;

		tell(session, WEFT_SESSION_OPEN);
		body = begin(session);
		submit((struct shape)ASK(GET_INOS, SPACE), &body, 0, 0);
	}
	create(WEFT_ROOT_INO, 2, "d", S_IFDIR, 0);
	create(2, 3, "f", S_IFREG, WEFT_CREATE_INLINE);
	create(2, 4, "a", S_IFREG, WEFT_CREATE_PREPARE);
	create(WEFT_ROOT_INO, 5, "apath", S_IFLNK, 0);
	sync_all();
}

/* The first field of its record is @subject, unless the input says otherwise. */
static void send_request(struct shape shape, uint64_t subject)
{
	struct weft_writer body, bulk = weft_writer(room[1], sizeof(room[1]));
	unsigned int how = fuzz_byte();
	__le64 *first;

	body = begin(how & 1 ? 2 : 1);
	if (how >= 0xf0) {
		shape.opcode = fuzz_byte();
		fuzz_scribble(body.buffer, body.used);
	}
	first = fuzz_record(how % 8 == 6 ? &bulk : &body, shape.record);
	if (first)
		*first ^= cpu_to_le64(subject);
	if (how & 8) {
		fuzz_records(how % 8 == 6 ? &bulk : &body);
		fuzz_damage(how % 8 == 6 ? &bulk : &body);
	}
	submit(shape, &body, bulk.used,
	       bulk.used ? 0 :
	       how & 16	 ? fuzz_number() % (WNET_MAX_BULK + 1) :
			   WEFT_INLINE_MAX);
}

static void send_site_request(void)
{
	struct shape shape = FUZZ_CHOICE(site_shapes);
	bool of_file = shape.record >= WEFT_REC_FIRST_CHANGE;

	fuzzing = false;
	if (of_file)
		create(2, SETTLED_FILE, "s", S_IFREG, 0);
	sync_all();
	fuzzing = true;
	send_request(shape, of_file ? SETTLED_FILE : 0);
}

/* Of a directory with a shard here. */
static void add_copy(struct weft_writer *writer)
{
	const __le16 shards[] = { cpu_to_le16(1), 0 };
	struct weft_copy *copy = fuzz_record(writer, WEFT_REC_COPY);
	struct weft_directory *directory =
		weft_write(writer, WEFT_REC_DIRECTORY, sizeof(*directory), shards, sizeof(shards));

	if (!copy || !directory)
		return;
	copy->attr.ino ^= cpu_to_le64(FAR_DIR);
	copy->attr.mode ^= cpu_to_le32(S_IFDIR);
	fuzz_scribble(directory, sizeof(*directory) + sizeof(shards));
}

static void add_steps(struct weft_writer *body)
{
	struct weft_writer tail = weft_writer(room[1], WNET_MAX_BODY);
	unsigned int count = fuzz_byte() % 8;
	struct weft_step *step;

	for (unsigned int i = 0; i < count; i++)
		fuzz_record(body, WEFT_REC_STEP);
	if (count)
		return;
	add_copy(&tail);
	fuzz_records(&tail);
	step = weft_write(body, WEFT_REC_STEP, sizeof(*step), tail.buffer, tail.used);
	if (!step)
		return;
	step->ino = cpu_to_le64(FAR_DIR);
	step->kind = cpu_to_le32(WEFT_STEP_BIRTH);
	fuzz_scribble(step, sizeof(*step));
}

static void send_peer_request(struct shape shape)
{
	struct weft_writer body = begin(0);

	if (shape.record == WEFT_REC_PROMISE) {
		struct weft_promise *head = weft_write(&body, shape.record, sizeof(*head), NULL, 0);

		*head = last_promise;
		head->flags = cpu_to_le32(WEFT_PROMISE_KEEP);
		fuzz_scribble(head, sizeof(*head));
	} else if (shape.record == WEFT_REC_COPY) {
		add_copy(&body);
	} else {
		fuzz_record(&body, shape.record);
	}
	if (shape.opcode == WEFT_OP_PROMISE)
		add_steps(&body);
	if (shape.opcode == WEFT_OP_FILL)
		fuzz_record(&body, WEFT_REC_DIRENT);
	fuzz_records(&body);
	fuzz_damage(&body);
	submit(shape, &body, 0, 0);
}

/* By default it agrees to everything. */
static void add_answer(struct weft_writer *body, enum weft_opcode opcode)
{
	if (opcode == WEFT_OP_ASK) {
		struct weft_fact *fact = weft_write(body, WEFT_REC_FACT, sizeof(*fact), NULL, 0);

		fact->attr.nlink = cpu_to_le32(1);
		fact->rights = cpu_to_le16(S_IRWXO);
		fact->flags = cpu_to_le16(WEFT_FACT_HELD);
		fuzz_scribble(fact, sizeof(*fact));
		fuzz_record(body, WEFT_REC_DIRECTORY);
	} else if (opcode == WEFT_OP_PROMISE) {
		struct weft_promise *given = fuzz_record(body, WEFT_REC_PROMISE);

		given->token ^= cpu_to_le64(1);
		given->ino ^= cpu_to_le64(FAR_DIR);
	} else {
		fuzz_record(body, opcode == WEFT_OP_CLIMB ? WEFT_REC_CLIMB : WEFT_REC_USAGE);
	}
	fuzz_records(body);
	fuzz_damage(body);
}

static void answer_peer_calls(void)
{
	struct peer_call *noted;

	for (int left = 1 + fuzz_byte() % 8; left && (noted = STAILQ_FIRST(&peer_calls)); left--) {
		struct weft_writer body = weft_writer(room[0], WNET_MAX_BODY);
		unsigned int how = fuzz_byte();
		void *exact;

		STAILQ_REMOVE_HEAD(&peer_calls, link);
		add_answer(&body, noted->opcode);
		exact = fuzz_exact(body.buffer, body.used);
		mdt_peer_answered(mdt, noted->call, how < 0x80 ? 0 : 0x7f - (int)how, exact,
				  body.used);
		free(exact);
		free(noted);
		sync_all();
	}
}

static void return_leases(void)
{
	for (unsigned int session = 1; session <= 2; session++) {
		struct weft_writer body = begin(session);

		for (uint64_t ino = WEFT_ROOT_INO; ino < 8; ino++)
			*(struct weft_holding *)weft_write(&body, WEFT_REC_HOLDING,
							   sizeof(struct weft_holding), NULL, 0) =
				(struct weft_holding){ .ino = cpu_to_le64(ino),
						       .seq = cpu_to_le64(UINT64_MAX),
						       .flags = WEFT_HOLDING_FORGET };
		submit((struct shape)ASK(RETURN, HOLDING), &body, 0, 0);
	}
}

/* The other MDTs join at the first of these steps. */
static void involve_others(unsigned int how)
{
	if (!nr_mdts) {
		struct weft_cluster_view *view;

		nr_mdts = NR_MDTS;
		view = make_view();
		mdt_set_view(mdt, view);
		free(view);
	}
	if (how & 8)
		return_leases();
	if (how % 8 < 3)
		send_peer_request(FUZZ_CHOICE(peer_shapes));
	else if (how % 8 < 6)
		answer_peer_calls();
	else if (how % 8 < 7)
		send_request(FUZZ_CHOICE(spread_shapes), 2);
	else
		create(WEFT_ROOT_INO, 6 + fuzz_byte(), "b", S_IFDIR, 0);
}

static void set_settings(void)
{
	struct weft_writer records = weft_writer(room[1], WNET_MAX_BODY);
	struct weft_settings *settings;

	fuzz_settings(&records, 1);
	if (weft_settings_fault(records.buffer, records.used))
		return;
	settings = weft_alloc(sizeof(*settings) + records.used);
	settings->size = records.used;
	memcpy(settings->records, records.buffer, records.used);
	mdt_set_settings(mdt, settings);
}

static void set_scope(void)
{
	scope.root = cpu_to_le64(fuzz_byte() % 3);
	scope.flags = cpu_to_le32(scope.root ? fuzz_byte() % 4 : 0);
}

static void plant(void)
{
	struct weft_writer value = weft_writer(room[1], sizeof(room[1]));
	struct mdt_store *store;
	struct mdt_key key;
	char bytes[24];

	mdt_store_open("", false, 0, &store);
	mdt_key_decode(bytes, fuzz_stored(bytes, &value), &key);
	mdt_store_put(store, key, value.buffer, value.used);
	mdt_store_write(store);
}

static void restart(unsigned int how)
{
	stop();
	if (how & 1)
		plant();
	start(how & 2 ? 0 : 1 << 20);
	for (unsigned int session = 1; mdt && how & 4 && session <= 2; session++) {
		tell(session, WEFT_SESSION_RENEW);
		tell(session, WEFT_SESSION_RECLAIMED);
	}
}

static void pass_time(void)
{
	for (int ticks = 1 + fuzz_byte() % 8; ticks; ticks--) {
		now += 1000;
		mdt_tick(mdt);
		sync_all();
		for (unsigned int ost = 0; ost < ARRAY_SIZE(calling); ost++) {
			if (!calling[ost])
				continue;
			calling[ost] = false;
			mdt_ost_answered(mdt, ost, 0);
		}
	}
}

void fuzz_run(void)
{
	now = 1;
	last_seq = 0;
	nr_mdts = 0;
	last_promise = (struct weft_promise){ 0 };
	free_bytes = DISK_BYTES;
	fuzzing = false;
	scope = (struct weft_scope){ 0 };
	mdt_format("");
	start(1 << 20);
	populate();
	fuzzing = true;
	while (mdt && fuzz_has_more()) {
		unsigned int step = fuzz_byte();

		if (step < 0xb0)
			send_request(FUZZ_CHOICE(shapes), 0);
		else if (step < 0xcc)
			involve_others(fuzz_byte());
		else if (step < 0xdc)
			send_site_request();
		else if (step < 0xde)
			set_scope();
		else if (step < 0xe0)
			set_settings();
		else if (step < 0xe8)
			restart(step);
		else if (step < 0xf8)
			pass_time();
		else
			free_bytes = DISK_BYTES >> step % 8;
		if (mdt && step % 4)
			sync_all();
	}
	if (mdt) {
		sync_all();
		stop();
	}
	memory_store_clear(memory_store(0));
}
