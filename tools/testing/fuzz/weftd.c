// SPDX-License-Identifier: GPL-2.0-or-later
/* What weftd itself reads: the settings, and each request on its way to a target. */
#include <semaphore.h>

#include "servers/common/scope.h"
#include "servers/weftd.h"
#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/servers/socketless.h"

#define MOST_REQUESTS 64
#define PUT_OFF 0x100
#define OPENED_RING 0x101

const uint16_t fuzz_goals[] = { WEFT_OP_GET_SERVER, WEFT_OP_GET_LOAD,
				WEFT_OP_LOG,	    PUT_OFF,
				OPENED_RING,	    0 };

static struct wnet_request *question;
static sem_t asked;

/* These stand in for the transport, and for the rest of weftd. */

int wnet_peer_create(struct wnet_node *node, const struct wnet_peer_config *config,
		     struct wnet_peer **peer)
{
	(void)node;
	*peer = config->context;
	return 0;
}

void wnet_peer_destroy(struct wnet_peer *peer)
{
	assert(peer);
}

void wnet_submit(struct wnet_peer *peer, struct wnet_request *request)
{
	assert(peer);
	question = request;
	sem_post(&asked);
}

int wnet_node_set_keys(struct wnet_node *node, const struct wnet_key *keys, unsigned int count)
{
	(void)node;
	assert(count);
	fuzz_touch(keys, count * sizeof(*keys));
	if (count > 1)
		fuzz_reached(OPENED_RING);
	return 0;
}

int weftd_mgs_addrs(const struct weftd *weftd, const struct weftd_target *target,
		    struct wnet_addr addrs[WNET_MAX_ADDRS])
{
	(void)weftd, (void)target, (void)addrs;
	return 1;
}

void weftd_tell_settings(struct weftd *weftd, struct weftd_target *target)
{
	if (target->state && target->ops->settings_changed)
		target->ops->settings_changed(target->state, weftd->settings);
}

void weftd_deliver(struct weftd *weftd, struct wnet_incoming *incoming)
{
	incoming->tally = &weftd->targets->latencies;
	weftd_answered(incoming, 0, 0);
	wnet_reply(incoming, 0, NULL, 0, 0);
}

/* libFuzzer's alarm interrupts it. */
static void wait_for_question(void)
{
	while (sem_wait(&asked))
		;
}

/* The next question shows that weftd has taken the answer. After a faulty one it would pause. */
static void send_settings(void)
{
	struct weft_writer bulk;

	wait_for_question();
	bulk = weft_writer(question->bulk, 16 << 10);
	fuzz_settings(&bulk, 1);
	if (weft_settings_fault(bulk.buffer, bulk.used)) {
		bulk.used = 0;
		weft_write(&bulk, WEFT_REC_SETTINGS, sizeof(struct weft_settings_head), NULL, 0);
	}
	question->bulk_received = bulk.used;
	question->done(question);
	wait_for_question();
	sem_post(&asked);
}

int weftd_wait_for(struct weftd *weftd, int doorbell, int timeout_ms)
{
	assert(weftd->policy && doorbell == weftd->doorbell && timeout_ms < 0);
	send_settings();
	return 0;
}

static void take_request(void *weftd, struct wnet_incoming *incoming)
{
	weftd_request(weftd, incoming);
}

static struct exchange *send_request(struct weftd *weftd, unsigned int how)
{
	static const uint16_t opcodes[] = { WEFT_OP_GET_SERVER, WEFT_OP_GET_LOAD, WEFT_OP_LOG,
					    WEFT_OP_READ, WEFT_OP_WRITE };
	static const struct weft_target_ops ops = { .request = take_request };
	static struct wnet_client client;
	unsigned int opcode = how & 1 ? fuzz_number() : FUZZ_CHOICE(opcodes);
	struct exchange *exchange = exchange_new(&client, opcode, fuzz_number() % WNET_MAX_BODY);
	struct weft_writer bulk =
		weft_writer(exchange->incoming.bulk, exchange->incoming.bulk_size);

	if (how & 2) {
		exchange->writer.used = 0;
		exchange->caller = fuzz_record(&exchange->writer, WEFT_REC_CALLER);
	}
	exchange->caller->session ^= cpu_to_le64(1);
	if (how & 4)
		fuzz_scribble(&exchange->incoming.rights, sizeof(exchange->incoming.rights));
	exchange->incoming.urgent = how & 8;
	fuzz_records(&exchange->writer);
	fuzz_damage(&exchange->writer);
	fuzz_records(&bulk);
	exchange_send(&(struct target){ .ops = &ops, .state = weftd }, exchange);
	if (!exchange_is_answered(exchange))
		fuzz_reached(PUT_OFF);
	return exchange;
}

/* Whatever jobs are called, each line is a comment or a sample. */
static void scrape(struct weftd *weftd)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	weftd_metrics_print(out, weftd);
	fclose(out);
	for (size_t i = 0; i + 1 < size; i++)
		assert(text[i] == '\n' ? text[i + 1] == '#' || !strncmp(text + i, "\nweft_", 6) :
					 (unsigned char)text[i] >= ' ');
	free(text);
}

void fuzz_run(void)
{
	static const struct weft_target_ops ops;
	struct weftd_directory directory = { .label.fs = "fs" };
	struct weftd_target target = { .directory = &directory, .ops = &ops, .path = "." };
	struct weftd weftd = { .directories = &directory,
			       .targets = &target,
			       .nr_targets = 1,
			       .doorbell = -1,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	struct exchange *sent[MOST_REQUESTS];
	unsigned int count = 0;

	sem_init(&asked, 0, 0);
	weftd_traffic_init(&weftd);
	weftd.load.max_entries = 4;
	assert_status(weftd_policy_start(&weftd), 0);
	while (fuzz_has_more() && count < MOST_REQUESTS) {
		unsigned int how = fuzz_byte();

		if (how >= 0xe0)
			send_settings();
		else
			sent[count++] = send_request(&weftd, how);
	}
	scrape(&weftd);
	weftd_policy_stop(&weftd);
	while (count--) {
		unsigned int opcode = sent[count]->incoming.opcode;

		if (!exchange_end(sent[count]) && opcode < WEFT_OPCODES)
			fuzz_reached(opcode);
	}
	weftd_traffic_destroy(&weftd);
	free(weftd.settings);
}
