// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Times durable creates in batches, one batch at a time, and prints creates per second.
 *
 *   mdtload mdt ADDRESS KEYFILE PER_DIRECTORY UNTIMED TIMED    as a client of the filesystem "bench"
 *   mdtload read ADDRESS KEYFILE PER_DIRECTORY FILES LOOKUPS   makes files, and times random lookups
 *   mdtload bare DIRECTORY PER_DIRECTORY UNTIMED TIMED         the same keys, straight into RocksDB
 */
#include <err.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <weft/layout.h>

#include "lnetlike/user/wnet.h"
#include "servers/mdt/format.h"
#include "servers/mdt/store.h"

#define BATCH 1024
#define BUILT_IN_LAYOUT (3 * WEFT_RECORD_SIZE(sizeof(struct weft_component), 0))
#define TIMEOUT_MS 600000

struct message {
	struct wnet_request request;
	struct weft_writer body, bulk;
	__u64 body_room[32], reply[512], bulk_room[BATCH * 32];
};

static struct wnet_peer *peer;
static struct mdt_store *store;
static __u64 session, last_seq, next_ino, end_ino, top, dir, made, per_dir;
static __u64 *files, *dirs; /* all that were made, if they are to be looked up */
static struct message returning;
static sem_t returned;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void begin(struct message *message, enum weft_opcode opcode)
{
	struct weft_caller *caller;

	message->request =
		(struct wnet_request){ .service = WEFT_TARGET(WEFT_MDT, 0), .opcode = opcode };
	message->body = weft_writer(message->body_room, sizeof(message->body_room));
	message->bulk = weft_writer(message->bulk_room, sizeof(message->bulk_room));
	caller = weft_write(&message->body, WEFT_REC_CALLER, sizeof(*caller), NULL, 0);
	caller->session = cpu_to_le64(session);
	if (opcode == WEFT_OP_BATCH || opcode == WEFT_OP_LOG)
		caller->seq = cpu_to_le64(++last_seq);
}

static struct wnet_request *finish(struct message *message)
{
	struct wnet_request *request = &message->request;

	request->body = message->body_room;
	request->body_size = message->body.used;
	request->reply = message->reply;
	request->reply_room = sizeof(message->reply);
	request->bulk = message->bulk_room;
	request->bulk_size = message->bulk.used;
	request->flags = request->bulk_size ? WNET_BULK_OUT : 0;
	return request;
}

/* Returns the reply's record of this type. */
static const void *call(struct message *message, unsigned int type, size_t size)
{
	int status = wnet_call(peer, finish(message), TIMEOUT_MS);
	const void *record = weft_find(message->reply, message->request.reply_size, type, size);

	if (status || !record)
		errx(1, "request %#x: %s", message->request.opcode, wnet_strerror(status));
	return record;
}

static __u64 take_ino(void)
{
	static struct message message;
	const struct weft_ino_range *range;

	if (next_ino == end_ino) {
		begin(&message, WEFT_OP_GET_INOS);
		range = call(&message, WEFT_REC_INO_RANGE, sizeof(*range));
		next_ino = le64_to_cpu(range->first);
		end_ino = next_ino + le64_to_cpu(range->count);
	}
	return next_ino++;
}

static size_t name_for(char name[32], __u64 ino)
{
	return snprintf(name, 32, "file.%llu", ino);
}

static __u64 add_create(struct message *message, __u64 parent, mode_t mode)
{
	__u64 ino = take_ino();
	char name[32];
	size_t length = name_for(name, ino);
	struct weft_create *create =
		weft_write(&message->bulk, WEFT_REC_CREATE, sizeof(*create), name, length);

	create->dir = cpu_to_le64(parent);
	create->ino = cpu_to_le64(ino);
	create->time.seconds = cpu_to_le64(time(NULL));
	create->mode = cpu_to_le32(mode);
	create->flags = cpu_to_le32(WEFT_CREATE_INLINE);
	create->name_size = cpu_to_le16(length);
	return ino;
}

static void apply(struct message *message)
{
	const struct weft_result *result = call(message, WEFT_REC_RESULT, sizeof(*result));

	if (result->error)
		errx(1, "a create failed: %s", strerror(le32_to_cpu(result->error)));
}

static void return_done(struct wnet_request *request)
{
	if (request->status)
		errx(1, "RETURN: %s", wnet_strerror(request->status));
	sem_post(&returned);
}

/* Like a client whose cache is full, it gives back as many inodes as it makes. */
static void batch_on_mdt(void)
{
	static struct message log;

	sem_wait(&returned);
	begin(&log, WEFT_OP_LOG);
	begin(&returning, WEFT_OP_RETURN);
	for (int i = 0; i < BATCH; i++) {
		struct weft_holding *holding =
			weft_write(&returning.bulk, WEFT_REC_HOLDING, sizeof(*holding), NULL, 0);

		if (made++ % per_dir == 0)
			dir = add_create(&log, top, S_IFDIR | 0755);
		holding->ino = cpu_to_le64(add_create(&log, dir, S_IFREG | 0644));
		holding->flags = WEFT_HOLDING_FORGET;
		if (files) {
			files[made - 1] = le64_to_cpu(holding->ino);
			dirs[(made - 1) / per_dir] = dir;
		}
	}
	apply(&log);
	finish(&returning)->done = return_done;
	wnet_submit(peer, &returning.request);
}

static void look_up_batch(void)
{
	static struct message message;

	sem_wait(&returned);
	begin(&returning, WEFT_OP_RETURN);
	for (int i = 0; i < BATCH; i++) {
		struct weft_holding *holding =
			weft_write(&returning.bulk, WEFT_REC_HOLDING, sizeof(*holding), NULL, 0);
		__u64 number = random() % made;
		const struct weft_state *state;
		struct weft_lookup *lookup;
		char name[32];

		begin(&message, WEFT_OP_LOOKUP);
		lookup = weft_write(&message.body, WEFT_REC_LOOKUP, sizeof(*lookup), name,
				    name_for(name, files[number]));
		lookup->dir = cpu_to_le64(dirs[number / per_dir]);
		state = call(&message, WEFT_REC_STATE, sizeof(*state));
		if (le64_to_cpu(state->attr.ino) != files[number])
			errx(1, "%s is missing", name);
		*holding = (struct weft_holding){ .ino = state->attr.ino,
						  .seq = state->seq,
						  .flags = WEFT_HOLDING_FORGET };
	}
	finish(&returning)->done = return_done;
	wnet_submit(peer, &returning.request);
}

static double time_lookups(__u64 nr_files, __u64 lookups)
{
	double start;
	__u64 done;

	files = calloc(nr_files + BATCH, sizeof(*files));
	dirs = calloc((nr_files + BATCH) / per_dir + 1, sizeof(*dirs));
	if (!files || !dirs)
		err(1, "cannot note %llu files", nr_files);
	do
		batch_on_mdt();
	while (made < nr_files);
	start = now();
	for (done = 0; done < lookups; done += BATCH)
		look_up_batch();
	return done / (now() - start);
}

static void connect_to(const char *address, const char *key_path)
{
	static uint8_t key[WNET_KEY_SIZE];
	static struct message message;
	struct wnet_node_config node_config = { .realm = "bench", .key = key };
	struct wnet_addr addr;
	struct wnet_peer_config config = { .addrs = &addr, .nr_addrs = 1, .fail_fast = true };
	struct weft_session_call *open;
	struct wnet_node *node;
	const char *why = "cannot start the transport";

	if (wnet_key_read(key_path, key, &why) || wnet_addr_resolve(address, &addr, 1, &why) < 0 ||
	    wnet_node_create(&node_config, &node) || wnet_peer_create(node, &config, &peer) ||
	    getrandom(&session, sizeof(session), 0) < 0)
		errx(1, "%s", why);
	sem_init(&returned, 0, 1);
	begin(&message, WEFT_OP_SESSION);
	open = weft_write(&message.body, WEFT_REC_SESSION, sizeof(*open), "mdtload", 7);
	open->verb = cpu_to_le32(WEFT_SESSION_OPEN);
	call(&message, WEFT_REC_SESSION_INFO, sizeof(struct weft_session_info));
	begin(&message, WEFT_OP_BATCH);
	top = add_create(&message, WEFT_ROOT_INO, S_IFDIR | 0755);
	apply(&message);
}

static void put_inode(__u64 ino, size_t tail_size)
{
	static char layout[BUILT_IN_LAYOUT];
	struct mdt_stored_inode inode = { .attr = { .ino = cpu_to_le64(ino),
						    .mtime.seconds = cpu_to_le64(time(NULL)) } };

	mdt_store_put_record(store, MDT_KEY(INODE, ino, 0), MDT_STORED_INODE, &inode, sizeof(inode),
			     (struct mdt_bytes){ layout, tail_size });
}

static __u64 put_create(__u64 parent, size_t tail_size)
{
	__u64 ino = next_ino++, cookie = (__u64)random() << 32 ^ random();
	struct weft_dirent dirent = { .ino = cpu_to_le64(ino), .cookie = cpu_to_le64(cookie) };
	char name[32];

	mdt_store_put_record(store, MDT_KEY(NAME, parent, cookie), WEFT_REC_DIRENT, &dirent,
			     sizeof(dirent), (struct mdt_bytes){ name, name_for(name, ino) });
	put_inode(ino, tail_size);
	return ino;
}

/* The MDT's own options, and none of its reads. */
static void batch_on_rocksdb(void)
{
	for (int i = 0; i < BATCH; i++) {
		if (made++ % per_dir == 0)
			dir = put_create(top, 0);
		put_create(dir, BUILT_IN_LAYOUT);
	}
	put_inode(dir, 0);
	mdt_store_write(store);
	mdt_store_sync(store);
}

int main(int argc, char **argv)
{
	void (*batch)(void) = batch_on_mdt;
	__u64 untimed, timed;
	double start;

	if (argc == 7 && (!strcmp(argv[1], "mdt") || !strcmp(argv[1], "read"))) {
		connect_to(argv[2], argv[3]);
	} else if (argc == 6 && !strcmp(argv[1], "bare")) {
		if (mdt_store_open(argv[2], true, mdt_store_share(WEFT_MDT_CACHE), &store))
			return 1;
		batch = batch_on_rocksdb;
	} else {
		errx(2,
		     "usage: mdtload ((mdt | read) ADDRESS KEYFILE | bare DIR) PER_DIRECTORY UNTIMED TIMED");
	}
	per_dir = strtoull(argv[argc - 3], NULL, 10) ?: 1;
	untimed = strtoull(argv[argc - 2], NULL, 10);
	timed = strtoull(argv[argc - 1], NULL, 10);
	if (!strcmp(argv[1], "read")) {
		printf("%.0f\n", time_lookups(untimed, timed));
		return 0;
	}
	while (made < untimed)
		batch();
	untimed = made;
	start = now();
	while (made < untimed + timed)
		batch();
	printf("%.0f\n", (made - untimed) / (now() - start));
	if (store)
		mdt_store_close(store);
	return 0;
}
