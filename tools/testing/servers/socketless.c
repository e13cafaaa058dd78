// SPDX-License-Identifier: GPL-2.0-or-later
#include <ftw.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tools/testing/servers/socketless.h"

#define PATIENCE_S 120

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t answers = PTHREAD_COND_INITIALIZER;

/* These run on the target's threads, where cmocka's assertions may not. */

uint32_t exchange_crc(void *bytes, size_t size)
{
	return ~crc32_iscsi(bytes, size, ~0U);
}

void wnet_reply(struct wnet_incoming *incoming, int status, const void *body, uint32_t body_size,
		uint32_t bulk_size)
{
	struct exchange *exchange = container_of(incoming, struct exchange, incoming);

	pthread_mutex_lock(&lock);
	assert(!exchange->answered && body_size <= sizeof(exchange->reply));
	assert(bulk_size <= incoming->bulk_room && weft_records_are_whole(body, body_size));
	if (body_size)
		memcpy(exchange->reply, body, body_size);
	exchange->status = status;
	exchange->reply_size = body_size;
	exchange->bulk_size = bulk_size;
	exchange->answered = true;
	pthread_cond_broadcast(&answers);
	pthread_mutex_unlock(&lock);
}

void wnet_reply_summed(struct wnet_incoming *incoming, uint32_t bulk_size, uint32_t crc)
{
	assert(crc == exchange_crc(incoming->bulk, bulk_size));
	wnet_reply(incoming, 0, NULL, 0, bulk_size);
}

void wnet_reject(struct wnet_incoming *incoming, const char *why)
{
	assert(!why || *why);
	wnet_reply(incoming, REJECTED, NULL, 0, 0);
}

bool wnet_can_reply_file(const struct wnet_incoming *incoming)
{
	return incoming->client->takes_files;
}

void wnet_reply_file(struct wnet_incoming *incoming, int status, int fd, uint64_t offset,
		     uint32_t size)
{
	ssize_t count = pread(fd, incoming->bulk, size, offset);

	assert(count == size && wnet_can_reply_file(incoming));
	container_of(incoming, struct exchange, incoming)->from_file = true;
	wnet_reply(incoming, status, NULL, 0, size);
}

void wnet_client_addrs(struct wnet_client *client, struct wnet_addr *remote,
		       struct wnet_addr *local)
{
	*remote = client->remote;
	if (local)
		*local = client->local;
}

int wnet_client_send(struct wnet_client *client, uint16_t opcode, const void *body, uint32_t size)
{
	assert(opcode == WEFT_OP_VISIBLE && weft_records_are_whole(body, size));
	client->nr_sent++;
	return 0;
}

void wnet_batch_begin(void)
{
}

void wnet_batch_end(void)
{
}

void target_format(struct target *target, const struct weft_target_ops *ops, const char *parent)
{
	*target = (struct target){ .ops = ops, .path = weft_path(parent, "weft-test.XXXXXX") };
	assert_non_null(mkdtemp(target->path));
	weft_random(target->label.fs_uuid, WEFT_UUID_SIZE);
	target->config = (struct weft_target_config){
		.path = target->path,
		.name = "target",
		.label = &target->label,
		.descriptors = 8,
	};
	assert_status(ops->format(target->path, &target->label), 0);
}

void target_create(struct target *target, const struct weft_target_ops *ops, const char *parent)
{
	target_format(target, ops, parent);
	target_open(target);
}

void target_open(struct target *target)
{
	assert_status(target->ops->open(&target->config, &target->state), 0);
}

void target_stop(struct target *target)
{
	if (target->state)
		target->ops->stop(target->state);
	target->state = NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

void target_destroy(struct target *target)
{
	target_stop(target);
	assert_int_equal(nftw(target->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
	free(target->path);
}

/* Aligned as the transport's is. */
static void *new_bulk(size_t size)
{
	void *bulk;

	if (posix_memalign(&bulk, 4096, size))
		abort();
	return memset(bulk, 0xa5, size);
}

struct exchange *exchange_new(struct wnet_client *client, unsigned int opcode, size_t bulk)
{
	struct exchange *exchange = weft_alloc(sizeof(*exchange));

	exchange->incoming = (struct wnet_incoming){
		.client = client,
		.opcode = opcode,
		.bulk = new_bulk(bulk),
		.bulk_size = bulk,
		.bulk_room = bulk,
	};
	exchange->writer = weft_writer(weft_alloc(WNET_MAX_BODY), WNET_MAX_BODY);
	exchange->caller =
		exchange_add(exchange, WEFT_REC_CALLER, sizeof(struct weft_caller), NULL, 0);
	return exchange;
}

void *exchange_add(struct exchange *exchange, unsigned int type, size_t size, const void *tail,
		   size_t tail_size)
{
	void *fixed = weft_write(&exchange->writer, type, size, tail, tail_size);

	assert_non_null(fixed);
	return fixed;
}

struct exchange *exchange_send(struct target *target, struct exchange *exchange)
{
	exchange->writer.buffer = weft_realloc(exchange->writer.buffer, 1, exchange->writer.used);
	exchange->incoming.body = exchange->writer.buffer;
	exchange->incoming.body_size = exchange->writer.used;
	target->ops->request(target->state, &exchange->incoming);
	return exchange;
}

bool exchange_is_answered(struct exchange *exchange)
{
	bool answered;

	pthread_mutex_lock(&lock);
	answered = exchange->answered;
	pthread_mutex_unlock(&lock);
	return answered;
}

int exchange_wait(struct exchange *exchange)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_S };

	pthread_mutex_lock(&lock);
	while (!exchange->answered && !pthread_cond_timedwait(&answers, &lock, &deadline))
		;
	pthread_mutex_unlock(&lock);
	assert_true(exchange_is_answered(exchange));
	return exchange->status;
}

const void *exchange_find(struct exchange *exchange, unsigned int type, size_t size)
{
	const void *fixed;

	assert_status(exchange_wait(exchange), 0);
	fixed = weft_find(exchange->reply, exchange->reply_size, type, size);
	assert_non_null(fixed);
	return fixed;
}

int exchange_end(struct exchange *exchange)
{
	int status = exchange_wait(exchange);

	free(exchange->incoming.bulk);
	free(exchange->writer.buffer);
	free(exchange);
	return status;
}

uint64_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 24;
}

void exchange_mutate(struct exchange *exchange, uint64_t *state)
{
	static const uint64_t borders[] = {
		0, 1, 0xffff, 1ULL << 44, INT64_MAX, 1ULL << 63, ~0ULL
	};
	struct weft_writer *writer = &exchange->writer;
	unsigned int count = 1 + random_next(state) % 3;

	while (count-- && writer->used >= 8) {
		size_t place = random_next(state) % (writer->used & ~7UL);
		uint64_t value = random_next(state);

		switch (random_next(state) % 8) {
		case 0:
			writer->used = value % 2 ? place : place & ~7UL;
			break;
		case 1:
			exchange->incoming.opcode ^= 1 << value % 8;
			break;
		case 2 ... 4:
			writer->buffer[place] ^= 1 << value % 8;
			break;
		default:
			memcpy(writer->buffer + (place & ~7UL),
			       &borders[value % ARRAY_SIZE(borders)], 8);
		}
	}
}
