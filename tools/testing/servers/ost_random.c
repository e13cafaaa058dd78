// SPDX-License-Identifier: GPL-2.0-or-later
/* Seeded tests. */
#include <sys/param.h>

#include "tools/testing/servers/ost_client.h"

#define OBJECTS 12 /* more than stay open */
#define SPAN (160 * KIB)
#define IN_FLIGHT 48

struct model {
	char bytes[SPAN];
	size_t size;
	size_t least_size; /* since nothing was in flight */
	bool exists;
};

struct expectation {
	struct exchange *exchange;
	int status;
	size_t size; /* of the data, or of the object */
	char *data;
};

/* Mostly at or beside a page's border. */
static size_t random_place(uint64_t *random)
{
	size_t place = random_next(random) % SPAN;

	if (random_next(random) % 4)
		place = (place & ~4095UL) + random_next(random) % 3 - (place > 4096);
	return place;
}

static struct expectation predict(struct model *model, const struct ask *ask)
{
	size_t end = ask->offset + ask->length;
	struct expectation expected = {};

	if (ask->flags && !model->exists && ask->opcode != WEFT_OP_DESTROY)
		return (struct expectation){ .status = -EIO };
	switch (ask->opcode) {
	case WEFT_OP_READ:
		expected.size = MIN(end, model->size) - MIN(ask->offset, model->size);
		expected.data = weft_memdup(model->bytes + ask->offset, expected.size);
		return expected;
	case WEFT_OP_WRITE:
		memset(model->bytes + ask->offset, ask->fill, ask->length);
		model->size = ask->length ? MAX(model->size, end) : model->size;
		model->exists = true;
		break;
	case WEFT_OP_ALLOCATE:
		model->exists = true;
		break;
	case WEFT_OP_PUNCH:
		memset(model->bytes + ask->offset, 0, ask->length);
		break;
	case WEFT_OP_CUT:
		memset(model->bytes + ask->offset, 0, SPAN - ask->offset);
		model->size = MIN(model->size, ask->offset);
		break;
	case WEFT_OP_DESTROY:
		memset(model, 0, sizeof(*model));
	}
	model->least_size = MIN(model->least_size, model->size);
	expected.size = model->size;
	return expected;
}

static void verify(struct expectation *expected)
{
	struct exchange *exchange = expected->exchange;
	const struct weft_object_info *info;

	if (!exchange)
		return;
	assert_status(exchange_wait(exchange), expected->status);
	info = weft_find(exchange->reply, exchange->reply_size, WEFT_REC_OBJECT_INFO,
			 sizeof(*info));
	if (info)
		assert_int_equal(le64_to_cpu(info->size), expected->size);
	if (expected->data) {
		assert_int_equal(exchange->bulk_size, expected->size);
		assert_memory_equal(exchange->incoming.bulk, expected->data, expected->size);
	}
	free(expected->data);
	exchange_end(exchange);
	*expected = (struct expectation){};
}

static struct ask random_ask(uint64_t *random)
{
	static const unsigned int opcodes[] = {
		WEFT_OP_WRITE, WEFT_OP_WRITE, WEFT_OP_WRITE,	WEFT_OP_WRITE,
		WEFT_OP_READ,  WEFT_OP_READ,  WEFT_OP_READ,	WEFT_OP_STAT,
		WEFT_OP_CUT,   WEFT_OP_PUNCH, WEFT_OP_ALLOCATE, WEFT_OP_DESTROY,
	};
	size_t a = random_place(random), b = random_place(random);
	struct ask ask = { .offset = MIN(a, b), .length = MAX(a, b) - MIN(a, b) };

	ask.opcode = opcodes[random_next(random) % ARRAY_SIZE(opcodes)];
	ask.ino = random_next(random) % 3 ? 0 : random_next(random) % OBJECTS;
	ask.flags = random_next(random) % 4 ? 0 : WEFT_EXTENT_EXISTS;
	ask.fill = 1 + random_next(random) % 127;
	return ask;
}

static void verify_all(struct expectation *window, struct model *models)
{
	size_t i;

	for (i = 0; i < IN_FLIGHT; i++)
		verify(&window[i]);
	for (i = 0; i < OBJECTS; i++)
		models[i].least_size = models[i].size;
}

void it_agrees_with_a_model(void **state)
{
	struct model *models = weft_alloc(OBJECTS * sizeof(*models));
	struct expectation window[IN_FLIGHT] = {};
	struct wnet_client taker_of_files = { .takes_files = true };
	uint64_t random = 1;
	size_t step;

	(void)state;
	for (step = 0; step < 1500; step++) {
		struct expectation *expected = &window[step % IN_FLIGHT];
		struct ask ask = random_ask(&random);
		struct model *model = &models[ask.ino];
		bool transfer = ask.opcode == WEFT_OP_READ || ask.opcode == WEFT_OP_WRITE;
		/* Transfers of different bytes may pass each other, which these could tell. */
		bool alone =
			(transfer && !model->exists) ||
			(ask.opcode == WEFT_OP_READ && ask.offset + ask.length > model->least_size);

		verify(expected);
		if (alone || step % 500 == 499)
			verify_all(window, models);
		if (step % 500 == 499) {
			target_stop(&ost);
			target_open(&ost);
		}
		ask.summed = ask.opcode == WEFT_OP_WRITE && step % 8;
		*expected = predict(model, &ask);
		expected->exchange = ost_build(ask);
		if (step % 2)
			expected->exchange->incoming.client = &taker_of_files;
		exchange_send(&ost, expected->exchange);
		if (alone)
			verify(expected);
	}
	verify_all(window, models);
	free(models);
}

void mutated_requests_do_no_harm(void **state)
{
	const uint64_t bystander = 0x5a5a5a5a5a5a5a5aULL;
	unsigned int served = 0, refused = 0, rejected = 0;
	uint64_t seed;

	(void)state;
	MUST(WRITE, .ino = bystander, .length = 100, .fill = 'b');
	for (seed = 1; seed <= 3000; seed++) {
		uint64_t random = seed;
		struct ask ask = { .opcode = WEFT_OP_READ + seed % 10,
				   .ino = seed % 4,
				   .session = seed };
		struct exchange *exchange;
		struct weft_fence *fence;
		int status;

		ask.length = random_next(&random) % 5000;
		ask.offset = random_next(&random) % 5000;
		exchange = ost_build(ask);
		fence = exchange_add(exchange, WEFT_REC_FENCE, sizeof(*fence), NULL, 0);
		fence->session = cpu_to_le64(seed);
		exchange_mutate(exchange, &random);
		/* A mutated length could allocate the whole disk. */
		if (exchange->incoming.opcode == WEFT_OP_ALLOCATE)
			memset((char *)(exchange->caller + 1) + sizeof(struct weft_record) +
				       offsetof(struct weft_extent, length) + 2,
			       0, 6);
		status = exchange_end(exchange_send(&ost, exchange));
		if (status < -4095 || status > REJECTED)
			fail_msg("seed %llu: status %d", (unsigned long long)seed, status);
		served += !status;
		refused += status < 0;
		rejected += status == REJECTED;
	}
	assert_true(served > 300 && refused > 300 && rejected > 300);
	expect_bytes(bystander, 0, 100, 'b');
}
