// SPDX-License-Identifier: GPL-2.0-or-later
/* weftnet.ko's own code for what it receives: frames, the handshake, segments and addresses. */
#include <weft/segment.h>

#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/shim/network.h"

#include "lnetlike/kernel/addr.c"
#include "lnetlike/kernel/handshake.c"
#include "lnetlike/kernel/input.c"

#define NR_REQUESTS 3
#define BULK_SIZE 4096
#define PARSED_ADDRESS 0x10

const uint16_t fuzz_goals[] = { WNET_CHALLENGE, WNET_WELCOME,	WNET_REPLY, WNET_NOTICE,
				WNET_PONG,	PARSED_ADDRESS, 0 };

static struct wnet_rail *rail;
static struct wnet_request requests[NR_REQUESTS];
static int failure;

void wnet_bulk_iter(const struct wnet_request *request, struct iov_iter *iter, u32 size)
{
	*iter = (struct iov_iter){ (char *)request->bulk, size };
}

u32 wnet_bulk_crc(const struct wnet_request *request, u32 crc, struct bvec_iter *at, u32 size)
{
	at->done += size;
	assert(at->done <= request->bulk_size);
	return crc32c(crc, (char *)request->bulk + at->done - size, size);
}

void wnet_bulk_unbounce(struct wnet_request *request)
{
}

void wnet_peer_dispatch(struct wnet_peer *peer, struct wnet_rail *sender)
{
}

void wnet_peer_release(struct wnet_request *request)
{
	void **link = &rail->by_id;

	while (*link != request)
		link = &((struct wnet_request *)*link)->by_id.next;
	*link = request->by_id.next;
}

void wnet_output_greet(struct wnet_rail *greeter, u8 type, const void *body, u32 size)
{
	fuzz_touch(body, size);
}

int wnet_rail_welcomed(struct wnet_rail *welcomed, u64 link_id)
{
	welcomed->state = WNET_RAIL_UP;
	wnet_credits_init(&welcomed->credits, &welcomed->challenge);
	return 0;
}

int wnet_rail_blame(struct wnet_rail *blamed, int error, const char *why)
{
	assert(error && *why);
	return error;
}

static int expose(struct wnet_rail *sender, struct wnet_request *request, struct wnet_frame *frame)
{
	return 0;
}

static int conceal(struct wnet_rail *sender, struct wnet_request *request)
{
	return 0;
}

static int take_notice(void *context, u16 opcode, const void *body, size_t size)
{
	fuzz_touch(body, size);
	return opcode ? -EBADMSG : 0;
}

static void answered(struct wnet_request *request)
{
	assert(request->status <= 0 && request->status >= -WNET_MAX_STATUS);
	assert(request->reply_size <= request->reply_room);
	assert(request->bulk_received <= (request->flags & WNET_BULK_IN ? BULK_SIZE : 0));
}

static void feed(const void *bytes, size_t size)
{
	failure = failure ?: wnet_input_feed(rail, bytes, size);
}

static void send_frame(void)
{
	static uint64_t body[WNET_MAX_BODY / 8];
	unsigned int choice = fuzz_byte();
	bool greeting = rail->state != WNET_RAIL_UP;
	struct wnet_frame frame = { .type = choice < 0xc0 && greeting ? rail->expected :
									choice % 12,
				    .id = cpu_to_le64(choice / 12 % NR_REQUESTS) };

	memset(body, 0, WNET_MAX_GREETING);
	if (frame.type == WNET_CHALLENGE)
		fuzz_challenge((void *)body);
	else if (frame.type == WNET_WELCOME)
		prove(rail, WNET_SERVER_LABEL, (void *)body);
	fuzz_frame(&frame, body, greeting ? sizeof(struct wnet_challenge) : 0, feed);
	if (!failure)
		fuzz_reached(frame.type);
}

static void receive_frames(bool over_rdma)
{
	static const struct wnet_driver tcp, rdma = { .expose = expose, .conceal = conceal };
	static const struct wnet_peer_ops ops = { .request = take_notice };
	struct wnet_peer *peer = calloc(1, sizeof(*peer) + sizeof(*rail));
	struct crypto_shash hmac;

	assert(peer);
	hmac_sha256_set_key(&hmac.state, 0, (const u8 *)"");
	peer->hmac = &hmac;
	peer->config = (struct wnet_peer_config){ .ops = &ops, .no_bulk_checksum = true };
	rail = peer->rails;
	rail->peer = peer;
	rail->state = WNET_RAIL_GREETING;
	rail->driver = over_rdma ? &rdma : &tcp;
	rail->input.body = malloc(WNET_MAX_BODY);
	for (int i = 0; i < NR_REQUESTS; i++) {
		requests[i] = (struct wnet_request){ .flags = 2 * i,
						     .reply = malloc(8 << i),
						     .reply_room = 8 << i,
						     .bulk = calloc(1, BULK_SIZE),
						     .bulk_size = BULK_SIZE,
						     .done = answered,
						     .by_id.next = rail->by_id,
						     .exposure = over_rdma && i ? peer : NULL,
						     .id = i };
		rail->by_id = &requests[i];
	}
	wnet_input_reset(rail);
	wnet_handshake_open(rail);
	for (failure = 0; fuzz_has_more() && !failure;)
		send_frame();
	wnet_input_ended(rail, -ECONNRESET);
	for (int i = 0; i < NR_REQUESTS; i++) {
		free(requests[i].reply);
		free((void *)requests[i].bulk);
	}
	free(rail->input.body);
	free(peer);
}

static void receive_segments(void)
{
	struct wnet_flow flow;

	wnet_flow_init(&flow);
	while (fuzz_has_more() && wnet_flow_receive(&flow, fuzz_number())) {
		if (wnet_flow_may_send(&flow) && (wnet_flow_owes(&flow) || fuzz_byte() % 2))
			wnet_flow_send(&flow);
		assert(flow.credits <= WNET_MAX_SEGMENTS && flow.granted <= flow.window);
	}
}

static void parse_address(void)
{
	char bytes[256], *text;
	size_t size = fuzz_bytes(bytes, sizeof(bytes));
	struct wnet_addr addr;

	text = fuzz_exact(bytes, size);
	if (!wnet_addr_parse(text, size, &addr))
		fuzz_reached(PARSED_ADDRESS);
	free(text);
}

void fuzz_run(void)
{
	unsigned int part = fuzz_byte() % 8;

	if (part == 7)
		receive_segments();
	else if (part == 6)
		parse_address();
	else
		receive_frames(part % 2);
}
