// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests to an OST, and what it finds in its files. */
#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <weft/wire_ost.h>

#include "servers/common/scope.h"
#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/servers/socketless.h"

#define MOST_IN_FLIGHT 8

const uint16_t fuzz_goals[] = {
	WEFT_OP_STATFS,
	WEFT_OP_READ,
	WEFT_OP_WRITE,
	WEFT_OP_STAT,
	WEFT_OP_CUT,
	WEFT_OP_PUNCH,
	WEFT_OP_ALLOCATE,
	WEFT_OP_SEEK_DATA,
	WEFT_OP_SEEK_HOLE,
	WEFT_OP_DESTROY,
	WEFT_OP_FENCE,
	WEFT_OP_BEGIN_EARLY,
	WEFT_OP_END_EARLY,
	WEFT_OP_HURRY,
	WEFT_OP_SCRUB,
	WEFT_OP_LIST_OBJECTS,
	WEFT_OP_MOVE,
	WEFT_OP_GRANT,
	WEFT_REC_CAPABILITY, /* was honoured */
	0,
};

__typeof__(fstatfs) __real_fstatfs, __wrap_fstatfs;
__typeof__(usleep) __real_usleep, __wrap_usleep;

static struct target ost;
static struct wnet_client client;
static struct exchange *in_flight[MOST_IN_FLIGHT];
static unsigned int nr_in_flight;
static bool as_disk;

/* Its directory is in memory, but it is to take the paths of a disk too. */
int __wrap_fstatfs(int fd, struct statfs *disk)
{
	int error = __real_fstatfs(fd, disk);

	disk->f_type *= !as_disk;
	return error;
}

int __wrap_usleep(useconds_t time)
{
	return __real_usleep(time / 100);
}

static void collect(void)
{
	while (nr_in_flight) {
		struct exchange *exchange = in_flight[--nr_in_flight];
		unsigned int opcode = exchange->incoming.opcode;
		struct weft_scope scope = weft_scope_of(&exchange->incoming);

		if (exchange_end(exchange))
			continue;
		fuzz_reached(opcode);
		if (opcode == WEFT_OP_READ && weft_scope_is_confined(&scope))
			fuzz_reached(WEFT_REC_CAPABILITY);
	}
}

static unsigned int record_of(unsigned int opcode)
{
	if (opcode == WEFT_OP_FENCE)
		return WEFT_REC_FENCE;
	if (opcode == WEFT_OP_LIST_OBJECTS)
		return WEFT_REC_OBJECT_CURSOR;
	return opcode == WEFT_OP_GRANT ? WEFT_REC_GRANT : WEFT_REC_EXTENT;
}

/* An OST that has had no settings checks with a key of zeros. */
static void restrict_key(struct exchange *exchange, __le64 ino)
{
	struct weft_scope scope = { cpu_to_le64(2 - fuzz_byte() % 2), cpu_to_le32(fuzz_byte() % 4),
				    0 };
	struct weft_capability *capability = fuzz_record(&exchange->writer, WEFT_REC_CAPABILITY);
	static const uint8_t key[WEFT_MAC_KEY_SIZE];

	memcpy(&exchange->incoming.rights, &scope, sizeof(scope));
	if (capability)
		capability->mac ^=
			weft_capability_sign(key, &scope, ino, WEFT_MAY_WRITE - fuzz_byte() % 4);
}

static void send_request(unsigned int how, uint64_t seq)
{
	unsigned int opcode = fuzz_goals[fuzz_byte() % (ARRAY_SIZE(fuzz_goals) - 1)];
	size_t size = fuzz_number() % (WNET_MAX_BULK + 1);
	struct exchange *exchange = exchange_new(&client, opcode, size);
	struct weft_extent *extent = fuzz_record(&exchange->writer, record_of(opcode));

	exchange->caller->session = cpu_to_le64(1 + how % 2);
	exchange->caller->seq = cpu_to_le64(seq);
	exchange->caller->slot = cpu_to_le16(seq % 4);
	if (record_of(opcode) == WEFT_REC_EXTENT)
		extent->length ^= cpu_to_le64(size);
	if (how >= 0xf0)
		restrict_key(exchange,
			     record_of(opcode) == WEFT_REC_EXTENT ? extent->object.ino : 0);
	if (opcode == WEFT_OP_MOVE)
		fuzz_record(&exchange->writer, WEFT_REC_NEW_NAME);
	exchange->incoming.check_bulk = how & 2 && size && opcode == WEFT_OP_WRITE;
	if (exchange->incoming.check_bulk)
		exchange->incoming.bulk_crc =
			exchange_crc(exchange->incoming.bulk, size) + (how == 2);
	if (how & 4) {
		fuzz_scribble(exchange->caller, sizeof(*exchange->caller));
		fuzz_records(&exchange->writer);
		fuzz_damage(&exchange->writer);
	}
	in_flight[nr_in_flight++] = exchange_send(&ost, exchange);
}

static bool restart_after_damage(void)
{
	static const char *const names[] = {
		"ledger",
		"fences",
		"objects/00/0.0.0.0",
		"objects/00/0.0.0.0.sum",
	};
	char *path = weft_path(ost.path, FUZZ_CHOICE(names)), *clean = weft_path(ost.path, "clean");
	char bytes[1024] = { 0 };
	int fd;

	target_stop(&ost);
	fd = open(path, O_WRONLY | O_CREAT | (fuzz_byte() % 2 ? O_TRUNC : 0), 0600);
	fuzz_scribble(bytes, 32);
	assert_true(write(fd, bytes, fuzz_byte() * 4) >= 0);
	close(fd);
	if (fuzz_byte() % 2)
		unlink(clean);
	free(clean);
	free(path);
	return !ost.ops->open(&ost.config, &ost.state);
}

void fuzz_run(void)
{
	unsigned int how = fuzz_byte();

	as_disk = how & 1;
	client.takes_files = how & 2;
	target_create(&ost, &weft_ost_ops, ".");
	for (uint64_t seq = 1; fuzz_has_more(); seq++) {
		how = fuzz_byte();
		if (how & 8 || nr_in_flight == MOST_IN_FLIGHT)
			collect();
		if (how < 0xf8)
			send_request(how, seq);
		else if (!restart_after_damage())
			break;
	}
	collect();
	target_destroy(&ost);
}
