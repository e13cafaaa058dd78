// SPDX-License-Identifier: GPL-2.0-or-later
/* What weftctl reads: the servers' replies, backups and labels. */
#include <ftw.h>
#include <getopt.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/wire_admin.h>
#include <weft/wire_replica.h>

#include "servers/common/base.h"
#include "servers/common/target.h"
#include "servers/mdt/format.h"
#include "tools/testing/fuzz/fuzz.h"
#include "utils/weftctl/admin.h"
#include "utils/weftctl/backup.h"
#include "utils/weftctl/command.h"

#define MOST_CALLS 200
#define RESTORED 0x100
#define READ_LABEL 0x101

/* The replies that were taken. */
const uint16_t fuzz_goals[] = {
	WEFT_OP_STATFS,	      WEFT_OP_GET_MAP,	    WEFT_OP_SESSION,	   WEFT_OP_BATCH,
	WEFT_OP_LIST_CLIENTS, WEFT_OP_LIST_HOLDERS, WEFT_OP_EVICT,	   WEFT_OP_DUMP,
	WEFT_OP_SCRUB,	      WEFT_OP_LIST_OBJECTS, WEFT_OP_STAT,	   RESTORED,
	READ_LABEL,	      WEFT_OP_GET_SERVER,   WEFT_OP_GET_LOAD,	   WEFT_OP_GET_SETTINGS,
	WEFT_OP_PUT_SETTINGS, WEFT_OP_CHANGELOG,    WEFT_OP_LOOKUP,	   WEFT_OP_SET_TARGET,
	WEFT_OP_GET_ROLE,     WEFT_OP_HAND_OVER,    WEFT_OP_MOVE_REPLICAS, 0,
};

static unsigned int nr_calls, nr_client_lists, nr_roles;
static bool has_draining_ost, has_replicas;
static uint64_t room[WNET_MAX_BODY / 8];

/* The transport is left out. The linker needs no more than the names. */
int __wrap_wnet_node_create(const struct wnet_node_config *config, struct wnet_node **node)
{
	*node = (void *)config;
	return 0;
}

int __wrap_wnet_peer_create(struct wnet_node *node, const struct wnet_peer_config *config,
			    struct wnet_peer **peer)
{
	*peer = (void *)node;
	return config->nr_addrs && config->nr_addrs <= WNET_MAX_ADDRS ? 0 : -EINVAL;
}

static int do_nothing(void)
{
	return 0;
}

#define DO_NOTHING(name) int name(void) __attribute__((alias("do_nothing")))

DO_NOTHING(__wrap_wnet_node_stop);
DO_NOTHING(__wrap_wnet_node_destroy);
DO_NOTHING(__wrap_wnet_peer_destroy);
DO_NOTHING(__wrap_usleep);

/* The filesystem's is zeros. */
int __wrap_wnet_key_read(const char *path, uint8_t key[WNET_KEY_SIZE], const char **why)
{
	(void)why;
	key[0] = *path == '/' ? 0 : 2;
	return 0;
}

static void add_events(struct weft_writer *body, struct weft_writer *bulk)
{
	struct weft_changelog *log = fuzz_record(body, WEFT_REC_CHANGELOG);
	unsigned int count = fuzz_byte() % 4;

	log->max_bytes ^= cpu_to_le64(WEFT_CHANGELOG_MIN);
	log->next ^= cpu_to_le64(count);
	for (unsigned int i = 0; i < count; i++) {
		struct weft_event *event = fuzz_record(bulk, WEFT_REC_EVENT);

		if (event)
			event->index ^= cpu_to_le64(i);
	}
}

static void add_directory(struct weft_writer *body)
{
	struct weft_state *state = fuzz_record(body, WEFT_REC_STATE);

	state->attr.ino ^= cpu_to_le64(2);
	state->attr.mode ^= cpu_to_le32(S_IFDIR);
	fuzz_record(body, WEFT_REC_RESULT);
}

static void add_replicas(struct weft_writer *entries, const struct wnet_addr *addr)
{
	__u64 members[128];
	struct weft_writer tail = weft_writer(members, sizeof(members));

	for (unsigned int i = 0; i < 2; i++) {
		struct weft_member *member =
			weft_write(&tail, WEFT_REC_MEMBER, sizeof(*member), addr, sizeof(*addr));

		member->number = cpu_to_le32(i);
		member->flags = cpu_to_le32(WEFT_MEMBER_IN_SYNC);
		fuzz_scribble(member, sizeof(*member));
	}
	fuzz_scribble(weft_write(entries, WEFT_REC_REPLICAS, sizeof(struct weft_replicas), members,
				 tail.used),
		      sizeof(struct weft_replicas));
}

/* The members are asked in their order. */
static void add_role(struct weft_writer *body)
{
	struct weft_role *role = fuzz_record(body, WEFT_REC_ROLE);

	if (!role)
		return;
	role->member ^= cpu_to_le32(nr_roles++ % 2);
	role->flags ^= cpu_to_le32(WEFT_ROLE_SERVES);
	fuzz_record(body, WEFT_REC_STANDING);
}

static void add_map(struct weft_writer *body, struct weft_writer *bulk)
{
	static const uint32_t targets[] = { WEFTCTL_MGT, WEFTCTL_MDT, WEFT_TARGET(WEFT_OST, 0),
					    WEFT_TARGET(WEFT_OST, 1) };
	const struct wnet_addr addr = { .net = WNET_TCP };

	fuzz_record(body, WEFT_REC_MAP);
	for (size_t i = 0; i < ARRAY_SIZE(targets) - !has_draining_ost; i++) {
		struct weft_target_info *info =
			weft_write(bulk, WEFT_REC_TARGET, sizeof(*info), &addr, sizeof(addr));

		info->target = cpu_to_le32(targets[i]);
		info->epoch = cpu_to_le32(1);
		info->flags = cpu_to_le32(WEFT_TARGET_INDEX(targets[i]) ? WEFT_TARGET_DRAINING : 0);
		if (has_replicas && targets[i] == WEFT_TARGET(WEFT_OST, 0))
			add_replicas(bulk, &addr);
	}
}

static void add_super(struct weft_writer *entries)
{
	struct {
		char key[16];
		struct weft_record record;
		struct mdt_stored_super super;
	} first = { { MDT_KEY_SUPER },
		    { cpu_to_le16(MDT_STORED_SUPER), cpu_to_le16(sizeof(first.super)), 0 },
		    { .version = cpu_to_le32(MDT_FORMAT_VERSION) } };
	struct weft_entry *entry =
		weft_write(entries, WEFT_REC_ENTRY, sizeof(*entry), &first, sizeof(first));

	entry->key_size = cpu_to_le32(9);
}

static void add_usual(unsigned int opcode, struct weft_writer *body, struct weft_writer *bulk)
{
	struct weft_object_cursor *cursor;
	struct weft_scrubbed *scrubbed;
	struct weft_object_info *info;
	struct weft_client *client;
	struct weft_dump *dump;

	switch (opcode) {
	case WEFT_OP_GET_MAP:
		add_map(body, bulk);
		break;
	case WEFT_OP_GET_ROLE:
		add_role(body);
		break;
	case WEFT_OP_SET_TARGET:
		fuzz_record(body, WEFT_REC_MAP);
		break;
	case WEFT_OP_DUMP:
		dump = fuzz_record(body, WEFT_REC_DUMP);
		dump->flags ^= cpu_to_le32(WEFT_DUMP_END);
		fuzz_entries(bulk);
		break;
	case WEFT_OP_LIST_OBJECTS:
		cursor = fuzz_record(body, WEFT_REC_OBJECT_CURSOR);
		cursor->ended ^= cpu_to_le32(1);
		bulk->used = (1 + fuzz_byte()) % 4 * sizeof(struct weft_object_id);
		fuzz_scribble(memset(bulk->buffer, 0, bulk->used), bulk->used);
		break;
	case WEFT_OP_STATFS:
		fuzz_record(body, WEFT_REC_SPACE);
		break;
	case WEFT_OP_SCRUB:
		scrubbed = fuzz_record(body, WEFT_REC_SCRUBBED);
		scrubbed->next ^= cpu_to_le64(WEFT_NO_DATA);
		break;
	case WEFT_OP_LIST_CLIENTS:
		if (nr_client_lists++)
			break;
		client = weft_write(bulk, WEFT_REC_CLIENT, sizeof(*client), "a", 1);
		client->session = cpu_to_le64(1);
		fuzz_scribble(client, sizeof(*client));
		break;
	case WEFT_OP_STAT:
		info = fuzz_record(body, WEFT_REC_OBJECT_INFO);
		info->flags ^= cpu_to_le32(WEFT_OBJECT_EXISTS);
		break;
	case WEFT_OP_GET_LAYOUT:
		fuzz_record(body, WEFT_REC_LAYOUT_INFO);
		break;
	case WEFT_OP_GET_INOS:
		fuzz_record(body, WEFT_REC_INO_RANGE);
		break;
	case WEFT_OP_GET_SERVER:
		fuzz_record(body, WEFT_REC_SERVER);
		break;
	case WEFT_OP_GET_LOAD:
		for (int count = fuzz_byte() % 4; count; count--)
			fuzz_record(bulk, WEFT_REC_LOAD);
		break;
	case WEFT_OP_GET_SETTINGS:
		fuzz_settings(bulk, 0);
		break;
	case WEFT_OP_CHANGELOG:
		add_events(body, bulk);
		break;
	case WEFT_OP_LOOKUP:
		add_directory(body);
		break;
	default:
		fuzz_record(body, WEFT_REC_RESULT);
	}
}

int __wrap_wnet_call(struct wnet_peer *peer, struct wnet_request *request, unsigned int timeout_ms)
{
	struct weft_writer body = weft_writer(request->reply, request->reply_room);
	struct weft_writer bulk =
		weft_writer(request->bulk,
			    request->flags & WNET_BULK_IN ? MIN(request->bulk_size, 64 << 10) : 0);
	unsigned int how = fuzz_byte();

	(void)peer;
	(void)timeout_ms;
	assert(request->opcode != WEFT_OP_PUT_SETTINGS ||
	       !weft_settings_fault(request->bulk, request->bulk_size));
	request->status = how >= 0xf0 || ++nr_calls > MOST_CALLS ? -(int)(1 + how % 5) : 0;
	add_usual(request->opcode, &body, &bulk);
	if (how & 1 && bulk.used % 8 == 0) {
		fuzz_records(how & 2 && bulk.size ? &bulk : &body);
		fuzz_damage(how & 2 && bulk.size ? &bulk : &body);
	}
	request->reply_size = body.used;
	request->bulk_received = bulk.used;
	if (!request->status)
		fuzz_reached(request->opcode);
	return request->status;
}

void __wrap_wnet_submit(struct wnet_peer *peer, struct wnet_request *request)
{
	__wrap_wnet_call(peer, request, 0);
	request->done(request);
}

static int run(int (*command)(int argc, char **argv), const char *line)
{
	char *copy = strdup(line), *rest = copy, *words[16] = { 0 };
	int count = 0, status;

	while ((words[count] = strsep(&rest, " ")))
		count++;
	optind = 0;
	status = command(count, words);
	free(copy);
	return status;
}

static void write_sealed(const char *path, const struct weft_writer *bytes)
{
	uint8_t digest[SHA256_DIGEST_SIZE];
	FILE *file = fopen(path, "w");
	struct sha256_ctx hash;

	assert(file);
	sha256_init(&hash);
	sha256_update(&hash, bytes->used, (void *)bytes->buffer);
	sha256_digest(&hash, sizeof(digest), digest);
	fwrite(bytes->buffer, 1, bytes->used, file);
	fwrite(digest, 1, sizeof(digest), file);
	fclose(file);
}

static void add_chunk(struct weft_writer *file, enum weft_target_kind kind)
{
	struct weftctl_chunk *chunk = (void *)(file->buffer + file->used);
	struct weft_writer entries = weft_writer(chunk + 1, 8 << 10);

	add_super(&entries);
	fuzz_entries(&entries);
	fuzz_records(&entries);
	*chunk = (struct weftctl_chunk){ cpu_to_le32(WEFT_TARGET(kind, 0)),
					 cpu_to_le32(entries.used) };
	file->used += sizeof(*chunk) + entries.used;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

static void read_backup(void)
{
	struct weftctl_backup_header header = { .version = cpu_to_le32(WEFTCTL_BACKUP_VERSION),
						.fs = "fs" };
	struct weft_writer file = weft_writer(memset(room, 0, sizeof(room)), sizeof(room));
	bool whole = fuzz_byte() == 0xff; /* RocksDB, for the MGT, is slow to open */

	memcpy(header.magic, WEFTCTL_BACKUP_MAGIC, sizeof(header.magic));
	memcpy(room, &header, sizeof(header));
	file.used = sizeof(header);
	add_chunk(&file, WEFT_MGT);
	add_chunk(&file, WEFT_MDT);
	memset(file.buffer + file.used, 0, sizeof(struct weftctl_chunk));
	file.used += sizeof(struct weftctl_chunk);
	fuzz_damage(&file);
	write_sealed("backup", &file);
	if (!run(weftctl_restore, whole ? "restore backup restored" :
					  "restore --mdt --mgs 127.0.0.1 backup restored"))
		fuzz_reached(RESTORED);
	nftw("restored", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void read_label(void)
{
	struct weft_writer file = weft_writer(memset(room, 0, sizeof(room)), sizeof(room));
	struct weft_label label;
	char *fixed, mgs[256];

	memcpy(room, "WEFTLABL\1", 9);
	file.used = 32;
	fixed = weft_write(&file, WEFT_REC_FIRST_STORED, 72, mgs, fuzz_bytes(mgs, sizeof(mgs)));
	fixed[0] = 'f';
	fixed[64] = 1 << WEFT_MGT;
	fuzz_scribble(room, file.used);
	fuzz_records(&file);
	fuzz_damage(&file);
	write_sealed(WEFT_LABEL_FILE, &file);
	if (weft_label_read(".", &label))
		return;
	assert(!weft_fs_name_fault(label.fs) && strlen(label.mgs) <= WEFT_MGS_TEXT_MAX);
	fuzz_reached(READ_LABEL);
}

void fuzz_run(void)
{
	static const struct command {
		int (*function)(int argc, char **argv);
		const char *line;
	} commands[] = {
		{ weftctl_status, "status" },
		{ weftctl_clients, "clients" },
		{ weftctl_locks, "locks" },
		{ weftctl_evict, "evict a" },
		{ weftctl_check, "check" },
		{ weftctl_check, "check --repair --accept-loss" },
		{ weftctl_scrub, "scrub --rate 0" },
		{ weftctl_backup, "backup backup" },
	};
	static const struct command site_commands[] = {
		{ weftctl_doctor, "doctor" },
		{ weftctl_top, "top --count 2" },
		{ weftctl_top, "top --total --by user" },
		{ weftctl_pool, "pool list" },
		{ weftctl_pool, "pool new b 0" },
		{ weftctl_pool, "pool remove a 0" },
		{ weftctl_limit, "limit list" },
		{ weftctl_limit, "limit set --job a --ops 1" },
		{ weftctl_key, "key list" },
		{ weftctl_key, "key add --subdir /a/b c file" },
		{ weftctl_key, "key remove b" },
		{ weftctl_changelog, "changelog status" },
		{ weftctl_changelog, "changelog on" },
		{ weftctl_changelog, "changelog read --paths --position position" },
	};
	static const struct command ost_commands[] = {
		{ weftctl_drain, "drain 1" },
		{ weftctl_remove, "remove 1" },
		{ weftctl_rebalance, "rebalance" },
	};
	static const struct command replica_commands[] = {
		{ weftctl_status, "status" },
		{ weftctl_doctor, "doctor" },
		{ weftctl_replica, "replica list" },
		{ weftctl_replica, "replica remove OST0.1" },
		{ weftctl_replica, "replica set --min-copies 2" },
		{ weftctl_failover, "failover --timeout 0.01 OST0" },
		{ weftctl_failover, "failover --timeout 0.01 --force --to 1 OST0" },
	};
	unsigned int choice = fuzz_byte();
	const struct command *command = choice >= 0xc0 && choice < 0xe0 ?
						&FUZZ_CHOICE(site_commands) :
						&commands[choice % ARRAY_SIZE(commands)];
	char line[128];

	has_draining_ost = choice >= 0xb0 && choice < 0xc0;
	if (has_draining_ost)
		command = &FUZZ_CHOICE(ost_commands);
	has_replicas = choice >= 0xa0 && choice < 0xb0;
	if (has_replicas)
		command = &FUZZ_CHOICE(replica_commands);
	unlink("position");
	nr_roles = 0;
	nr_calls = 0;
	nr_client_lists = 0;
	snprintf(line, sizeof(line), "%s --fs fs%s", command->line, choice & 8 ? " --json" : "");
	if (choice >= 0xf0)
		read_backup();
	else if (choice >= 0xe0)
		read_label();
	else
		run(command->function, line);
}
