// SPDX-License-Identifier: GPL-2.0-or-later
/* The transport as a plain socket sees it: handshakes that go wrong, and replies from files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "lnetlike/user/addr.h"
#include "lnetlike/user/handshake.h"
#include "tools/testing/net/script.h"

#define PATIENCE_MS 60000

static const struct wnet_node_config node_config = {
	.realm = SCRIPT_REALM,
	.key = (const uint8_t *)SCRIPT_KEY,
};

static const struct wnet_hello good_hello = {
	.magic = cpu_to_le32(WNET_MAGIC),
	.min_version = cpu_to_le16(WNET_VERSION),
	.max_version = cpu_to_le16(WNET_VERSION),
	.realm = SCRIPT_REALM,
};

static struct wnet_addr server;

static struct wnet_addr loopback(void)
{
	struct wnet_addr addr;
	const char *why;

	assert_int_equal(wnet_addr_resolve("127.0.0.1:0", &addr, 1, &why), 1);
	return addr;
}

static int set_up(void **state)
{
	(void)state;
	server = loopback();
	return script_start(&server, 1);
}

static int tear_down(void **state)
{
	(void)state;
	script_stop();
	return 0;
}

static int new_socket(void)
{
	const struct timeval patience = { .tv_sec = PATIENCE_MS / 1000 };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return fd;
}

static int dial(void)
{
	union wnet_sockaddr to;
	socklen_t length = wnet_addr_export(&server, &to);
	int fd = new_socket();

	assert_int_equal(connect(fd, &to.any, length), 0);
	return fd;
}

static void say(int fd, uint8_t type, const void *body, uint32_t size)
{
	struct wnet_message *message = wnet_message_new(type, body, size);

	wnet_frame_seal(&message->frame);
	assert_int_equal(write(fd, &message->frame, message->head_size), message->head_size);
	free(message);
}

/* Returns the type of the next frame, with its status, or zero at the end of the stream. */
static int hear(int fd, void *body, uint32_t *status)
{
	struct wnet_frame frame;
	ssize_t size = recv(fd, &frame, sizeof(frame), MSG_WAITALL);

	if (!size || (size < 0 && errno == ECONNRESET))
		return 0;
	assert_int_equal(size, sizeof(frame));
	size = le32_to_cpu(frame.body_size);
	if (size)
		assert_int_equal(recv(fd, body, size, MSG_WAITALL), size);
	if (status)
		*status = le32_to_cpu(frame.status);
	return frame.type == WNET_PONG ? hear(fd, body, status) : frame.type;
}

static void expect_end(int fd)
{
	assert_int_equal(hear(fd, NULL, NULL), 0);
	close(fd);
}

static void expect_refusal(int fd, uint32_t error)
{
	uint32_t status = 0;

	assert_int_equal(hear(fd, NULL, &status), WNET_REFUSAL);
	assert_int_equal(status, error);
	say(fd, WNET_REQUEST, NULL, 0);
	expect_end(fd);
}

static void the_checksum_is_crc32c(void **state)
{
	(void)state;
	assert_int_equal(wnet_crc("123456789", 9), 0xe3069283);
}

static void other_versions_are_refused(void **state)
{
	struct wnet_hello hello = good_hello;
	int fd = dial();

	(void)state;
	hello.min_version = cpu_to_le16(WNET_VERSION + 1);
	hello.max_version = cpu_to_le16(WNET_VERSION + 2);
	say(fd, WNET_HELLO, &hello, sizeof(hello));
	expect_refusal(fd, EPROTONOSUPPORT);
}

static void a_newer_client_gets_what_both_have(void **state)
{
	struct wnet_greetings greetings = { .hello_size = WNET_MAX_GREETING };
	uint8_t proof[WNET_PROOF_SIZE];
	int fd = dial();

	(void)state;
	greetings.hello = good_hello;
	greetings.hello.max_version = cpu_to_le16(WNET_VERSION + 1);
	greetings.hello.features = cpu_to_le64(0x3);
	greetings.hello.options = cpu_to_le32(~0U);
	greetings.hello_bytes[WNET_MAX_GREETING - 1] = 1;
	say(fd, WNET_HELLO, greetings.hello_bytes, greetings.hello_size);
	assert_int_equal(hear(fd, greetings.challenge_bytes, NULL), WNET_CHALLENGE);
	assert_int_equal(le16_to_cpu(greetings.challenge.version), WNET_VERSION);
	assert_int_equal(le64_to_cpu(greetings.challenge.features), 0x2);
	assert_int_equal(le32_to_cpu(greetings.challenge.options), WNET_OPTION_NO_BULK_CRC);

	greetings.challenge_size = sizeof(greetings.challenge);
	wnet_handshake_proof(node_config.key, &greetings, WNET_CLIENT_LABEL, proof);
	say(fd, WNET_PROOF, proof, sizeof(proof));
	assert_int_equal(hear(fd, greetings.latest, NULL), WNET_WELCOME);
	close(fd);

	/* The same proof is no good a second time. */
	fd = dial();
	say(fd, WNET_HELLO, greetings.hello_bytes, greetings.hello_size);
	assert_int_equal(hear(fd, greetings.challenge_bytes, NULL), WNET_CHALLENGE);
	say(fd, WNET_PROOF, proof, sizeof(proof));
	expect_refusal(fd, EKEYREJECTED);
}

static void nothing_is_served_before_the_proof(void **state)
{
	char body[WNET_MAX_GREETING + 1] = { 0 };
	int fd;

	(void)state;
	for (int type = 0; type <= WNET_PONG + 1; type++) {
		fd = dial();
		say(fd, type, NULL, 0);
		expect_end(fd);
		if (type == WNET_PROOF)
			continue;
		fd = dial();
		say(fd, WNET_HELLO, &good_hello, sizeof(good_hello));
		assert_int_equal(hear(fd, body, NULL), WNET_CHALLENGE);
		say(fd, type, NULL, 0);
		expect_end(fd);
	}
	fd = dial();
	say(fd, WNET_HELLO, body, sizeof(body));
	expect_end(fd);
}

static void noise_and_silence_are_dropped(void **state)
{
	int silent = dial();

	(void)state;
	for (uint32_t seed = 0; seed < 100; seed++) {
		uint8_t noise[200];
		int fd = dial();

		for (size_t i = 0; i < sizeof(noise); i++)
			noise[i] = script_byte(seed, i);
		assert_int_equal(write(fd, noise, sizeof(noise)), sizeof(noise));
		expect_end(fd);
	}
	expect_end(silent);
}

enum pretence {
	COMPLAIN,
	GUESS_PROOF,
	OFFER_NO_CREDIT
};

static void *pretend(void *argument)
{
	const int *listener_and_pretence = argument;
	int fd = accept(listener_and_pretence[0], NULL, NULL);
	struct wnet_welcome welcome = { 0 };
	char body[WNET_MAX_GREETING];
	struct wnet_challenge challenge = {
		.version = cpu_to_le16(WNET_VERSION),
		.credits = { cpu_to_le16(WNET_URGENT_CREDITS), cpu_to_le16(1),
			     cpu_to_le16(listener_and_pretence[1] != OFFER_NO_CREDIT) },
		.window = cpu_to_le32(WNET_MAX_BULK),
	};

	hear(fd, body, NULL);
	if (listener_and_pretence[1] == COMPLAIN) {
		send(fd, "500 What?\r\n", 11, 0);
	} else {
		say(fd, WNET_CHALLENGE, &challenge, sizeof(challenge));
		/* The client's own proof, handed back. */
		if (hear(fd, &welcome, NULL)) {
			say(fd, WNET_WELCOME, &welcome, sizeof(welcome));
			hear(fd, body, NULL);
		}
	}
	close(fd);
	return NULL;
}

static int call_once(struct wnet_peer_config config, struct wnet_request *request)
{
	struct wnet_node *node;
	struct wnet_peer *peer;

	config.nr_addrs = 1;
	assert_int_equal(wnet_node_create(&node_config, &node), 0);
	assert_int_equal(wnet_peer_create(node, &config, &peer), 0);
	wnet_call(peer, request, PATIENCE_MS);
	wnet_peer_destroy(peer);
	wnet_node_destroy(node);
	return request->status;
}

static int call_pretender(enum pretence pretence)
{
	int arguments[] = { new_socket(), pretence }, status;
	struct wnet_addr addr = loopback();
	union wnet_sockaddr bound;
	socklen_t length = wnet_addr_export(&addr, &bound);
	pthread_t thread;

	assert_int_equal(bind(arguments[0], &bound.any, length) | listen(arguments[0], 1) |
				 getsockname(arguments[0], &bound.any, &length),
			 0);
	wnet_addr_import(&addr, &bound.any, WNET_TCP);
	pthread_create(&thread, NULL, pretend, arguments);
	status = call_once((struct wnet_peer_config){ .addrs = &addr, .fail_fast = true },
			   &(struct wnet_request){ 0 });
	pthread_join(thread, NULL);
	close(arguments[0]);
	return status;
}

static void false_servers_are_found_out(void **state)
{
	(void)state;
	assert_int_equal(call_pretender(COMPLAIN), -EPROTO);
	assert_int_equal(call_pretender(GUESS_PROOF), -EKEYREJECTED);
	assert_int_equal(call_pretender(OFFER_NO_CREDIT), -EPROTO);
}

/* The file is cut short for the first request, and whole for the next. */
static void serve_file(void *context, struct wnet_incoming *incoming)
{
	uint32_t size = (*(int *)context)++ ? WNET_MAX_BULK + 7 : 5000;
	uint8_t *bytes = malloc(size);
	int fd = memfd_create("bulk", 0);

	for (uint32_t i = 0; i < size; i++)
		bytes[i] = script_byte(1, i);
	if (write(fd, bytes, size) == size && wnet_can_reply_file(incoming))
		wnet_reply_file(incoming, 0, fd, 7, incoming->bulk_room);
	else
		wnet_reply(incoming, -ENOTSOCK, NULL, 0, 0);
	close(fd);
	free(bytes);
}

static void files_are_sent_whole_or_again(void **state)
{
	struct wnet_node_config config = node_config;
	struct wnet_addr addr = loopback();
	struct wnet_peer_config peer = { .addrs = &addr, .no_bulk_checksum = true };
	uint8_t *bulk = malloc(WNET_MAX_BULK);
	struct wnet_request request = { .flags = WNET_BULK_IN,
					.bulk = bulk,
					.bulk_size = WNET_MAX_BULK };
	struct wnet_node *node;
	int served = 0;

	(void)state;
	config.request = serve_file;
	config.context = &served;
	assert_int_equal(wnet_node_create(&config, &node), 0);
	assert_int_equal(wnet_node_listen(node, &addr), 0);
	assert_int_equal(call_once(peer, &request), 0);
	assert_int_equal(served, 2);
	assert_int_equal(request.bulk_received, WNET_MAX_BULK);
	for (uint32_t i = 0; i < WNET_MAX_BULK; i++)
		assert_int_equal(bulk[i], script_byte(1, i + 7));
	peer.no_bulk_checksum = false;
	assert_int_equal(call_once(peer, &request), -ENOTSOCK);
	wnet_node_destroy(node);
	free(bulk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_checksum_is_crc32c),
		cmocka_unit_test(other_versions_are_refused),
		cmocka_unit_test(a_newer_client_gets_what_both_have),
		cmocka_unit_test(nothing_is_served_before_the_proof),
		cmocka_unit_test(noise_and_silence_are_dropped),
		cmocka_unit_test(false_servers_are_found_out),
		cmocka_unit_test(files_are_sent_whole_or_again),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
