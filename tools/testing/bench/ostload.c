// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * ostload write|read checksum|nochecksum ADDRESS KEYFILE MIB
 *
 * Streams through one object of OST 0 of the filesystem "bench", and prints MiB per second.
 */
#include <err.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/wire_ost.h>

#include "servers/common/base.h"
#include "servers/common/query.h"

#define DEPTH 32

struct lane {
	struct wnet_request request;
	__u64 body[16], reply[16], seq;
};

static struct wnet_peer *peer;
static struct lane lanes[DEPTH];
static _Atomic __u64 next_mib;
static __u64 end_mib;
static sem_t idle;

static void send_next(struct lane *lane)
{
	struct weft_writer body = weft_begin_request(lane->body, sizeof(lane->body));
	struct weft_extent *extent = weft_write(&body, WEFT_REC_EXTENT, sizeof(*extent), NULL, 0);
	struct weft_caller *caller = (void *)(lane->body + 1);
	__u64 mib = next_mib++;

	if (mib >= end_mib) {
		sem_post(&idle);
		return;
	}
	caller->session = cpu_to_le64(1);
	caller->slot = cpu_to_le16(lane - lanes);
	caller->seq = cpu_to_le64(++lane->seq);
	extent->object.ino = cpu_to_le64(2);
	extent->offset = cpu_to_le64(mib * WNET_MAX_BULK);
	extent->length = cpu_to_le64(WNET_MAX_BULK);
	lane->request.body_size = body.used;
	wnet_submit(peer, &lane->request);
}

static void answered(struct wnet_request *request)
{
	if (request->status)
		errx(1, "%s", wnet_strerror(request->status));
	if (request->opcode == WEFT_OP_READ && request->bulk_received != WNET_MAX_BULK)
		errx(1, "the object is short");
	send_next(container_of(request, struct lane, request));
}

static void connect_to(const char *address, const char *key_path, bool checksum)
{
	static uint8_t key[WNET_KEY_SIZE];
	struct wnet_node_config node_config = { .realm = "bench", .key = key };
	struct wnet_addr addr;
	struct wnet_peer_config config = {
		.addrs = &addr, .nr_addrs = 1, .fail_fast = true, .no_bulk_checksum = !checksum
	};
	const char *why = "cannot start the transport";
	struct wnet_node *node;

	if (wnet_key_read(key_path, key, &why) || wnet_addr_resolve(address, &addr, 1, &why) < 0 ||
	    wnet_node_create(&node_config, &node) || wnet_peer_create(node, &config, &peer))
		errx(1, "%s", why);
}

int main(int argc, char **argv)
{
	char *bulk = weft_alloc(WNET_MAX_BULK);
	uint64_t start;
	bool writing;

	if (argc != 6)
		errx(2, "usage: ostload write|read checksum|nochecksum ADDRESS KEYFILE MIB");
	writing = !strcmp(argv[1], "write");
	end_mib = strtoull(argv[5], NULL, 10);
	connect_to(argv[3], argv[4], !strcmp(argv[2], "checksum"));
	weft_random(bulk, WNET_MAX_BULK);
	sem_init(&idle, 0, 0);
	start = weft_now_ms();
	/* One connection fills one reply at a time, so the lanes can share a buffer. */
	for (struct lane *lane = lanes; lane < lanes + DEPTH; lane++) {
		lane->request = (struct wnet_request){
			.service = WEFT_TARGET(WEFT_OST, 0),
			.opcode = writing ? WEFT_OP_WRITE : WEFT_OP_READ,
			.flags = writing ? WNET_BULK_OUT : WNET_BULK_IN,
			.body = lane->body,
			.reply = lane->reply,
			.reply_room = sizeof(lane->reply),
			.bulk = bulk,
			.bulk_size = WNET_MAX_BULK,
			.done = answered,
		};
		send_next(lane);
	}
	for (int i = 0; i < DEPTH; i++)
		sem_wait(&idle);
	printf("%.0f\n", end_mib * 1000.0 / (weft_now_ms() - start));
	return 0;
}
