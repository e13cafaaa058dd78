// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/servers/ost_client.h"

struct target ost;
struct wnet_client client;

struct exchange *ost_build(struct ask ask)
{
	static uint64_t counter = 1000;
	bool has_bulk = ask.opcode == WEFT_OP_READ || ask.opcode == WEFT_OP_WRITE;
	struct exchange *exchange = exchange_new(&client, ask.opcode, has_bulk ? ask.length : 0);
	struct weft_extent *extent =
		exchange_add(exchange, WEFT_REC_EXTENT, sizeof(*extent), NULL, 0);

	counter++;
	exchange->caller->session = cpu_to_le64(ask.session ?: SESSION);
	exchange->caller->seq = cpu_to_le64(ask.seq ?: counter);
	exchange->caller->slot = cpu_to_le16(ask.seq ? ask.slot : counter % WEFT_MAX_SLOTS);
	extent->object.ino = cpu_to_le64(ask.ino);
	extent->offset = cpu_to_le64(ask.offset);
	extent->length = cpu_to_le64(ask.length);
	extent->flags = cpu_to_le32(ask.flags);
	if (ask.opcode == WEFT_OP_WRITE)
		memset(exchange->incoming.bulk, ask.fill, ask.length);
	exchange->incoming.check_bulk = ask.summed && ask.length;
	if (exchange->incoming.check_bulk)
		exchange->incoming.bulk_crc = exchange_crc(exchange->incoming.bulk, ask.length);
	return exchange;
}

struct exchange *ost_fence(uint64_t session)
{
	struct exchange *exchange = exchange_new(&client, WEFT_OP_FENCE, 0);
	struct weft_fence *fence = exchange_add(exchange, WEFT_REC_FENCE, sizeof(*fence), NULL, 0);

	fence->session = cpu_to_le64(session);
	return exchange_send(&ost, exchange);
}

struct weft_object_info ost_info(struct ask ask)
{
	struct exchange *exchange = exchange_send(&ost, ost_build(ask));
	struct weft_object_info info;

	memcpy(&info, exchange_find(exchange, WEFT_REC_OBJECT_INFO, sizeof(info)), sizeof(info));
	exchange_end(exchange);
	return info;
}

void expect_read(struct exchange *read, size_t size, char fill)
{
	char *expected = memset(weft_alloc(size), fill, size);

	assert_status(exchange_wait(read), 0);
	assert_int_equal(read->bulk_size, size);
	assert_memory_equal(read->incoming.bulk, expected, size);
	free(expected);
	exchange_end(read);
}

void expect_bytes(uint64_t ino, uint64_t offset, size_t size, char fill)
{
	expect_read(SEND(READ, .ino = ino, .offset = offset, .length = size), size, fill);
}
