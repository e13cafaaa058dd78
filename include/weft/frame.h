/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* The transport's frames. Documentation/transport.rst gives the rules. */
#ifndef WEFT_FRAME_H
#define WEFT_FRAME_H

#include <weft/net.h>

#define WNET_MAGIC 0x54464557 /* "WEFT" */
#define WNET_VERSION 1
#define WNET_NONCE_SIZE 32
#define WNET_PROOF_SIZE 32
#define WNET_MAX_GREETING 256 /* the longest body in a handshake, of any version */
#define WNET_MAX_NOTICES 64 /* that a server leaves unacknowledged on a connection */
#define WNET_MAX_STATUS 4095

enum wnet_frame_type {
	WNET_HELLO = 1,
	WNET_CHALLENGE = 2,
	WNET_PROOF = 3,
	WNET_WELCOME = 4,
	WNET_REFUSAL = 5,
	WNET_REQUEST = 6,
	WNET_REPLY = 7,
	WNET_NOTICE = 8, /* a request from the server */
	WNET_ACK = 9, /* of every notice up to this id */
	WNET_PING = 10,
	WNET_PONG = 11,
};

/* A request's flags. The first three are the callers' WNET_URGENT and WNET_BULK_*. */
#define WNET_FRAME_URGENT 0x1
#define WNET_FRAME_BULK_OUT 0x2
#define WNET_FRAME_BULK_IN 0x4
#define WNET_FRAME_INVALIDATE 0x8 /* the reply may invalidate bulk_key */
#define WNET_FRAME_BULK (WNET_FRAME_BULK_OUT | WNET_FRAME_BULK_IN)
#define WNET_CALLER_FLAGS (WNET_FRAME_URGENT | WNET_FRAME_BULK)

/* Followed by the body, and on TCP by the bulk. */
struct wnet_frame {
	__le32 header_crc; /* of the rest of this structure */
	__u8 type;
	__u8 flags;
	__le16 opcode;
	__le32 body_size;
	__le32 body_crc;
	__le64 id;
	union {
		__le32 service; /* of a request */
		__le32 status; /* of a reply or a refusal: a positive error number */
	};
	__le32 bulk_size; /* sent, or with BULK_IN the most to send back */
	__le32 bulk_crc;
	union {
		__le32 bulk_key; /* of a request over RDMA */
		__le32 window; /* in a reply: the bytes of bulk to keep in flight from now on */
	};
	__le64 bulk_address; /* of a request over RDMA */
};

#define WNET_FRAME_CHECKED(frame) (&(frame)->type)
#define WNET_FRAME_CHECKED_SIZE (sizeof(struct wnet_frame) - sizeof(__le32))

/* Each class of requests has credits of its own, so that none starves another. */
enum wnet_class {
	WNET_CLASS_URGENT,
	WNET_CLASS_SMALL,
	WNET_CLASS_BULK,
	WNET_NR_CLASSES,
};

#define WNET_OPTION_NO_BULK_CRC 0x1

struct wnet_hello {
	__le32 magic;
	__le16 min_version;
	__le16 max_version;
	__le64 features; /* the callers' */
	__le32 options; /* the transport's */
	__le32 rail; /* replaces the client's older connection of this number */
	__u8 client[16]; /* random, and the same on all of its rails */
	__u8 nonce[WNET_NONCE_SIZE];
	char realm[WNET_REALM_MAX]; /* padded with NULs */
};

struct wnet_challenge {
	__le16 version;
	__le16 credits[WNET_NR_CLASSES];
	__le64 features; /* those of the hello that the server has too */
	__le32 options; /* likewise */
	__le32 window;
	__u8 nonce[WNET_NONCE_SIZE];
};

struct wnet_welcome {
	__u8 proof[WNET_PROOF_SIZE];
	__le64 link; /* random, and the same for as long as the server remembers the client */
};

/* A proof is the HMAC-SHA256 of one of these, the hello's body and the challenge's body. */
#define WNET_CLIENT_LABEL "weft client"
#define WNET_SERVER_LABEL "weft server"

/* Every node answers this service itself: it drops the bulk that it gets, and sends zeros. */
#define WNET_SERVICE_TEST 0xffffffff

static_assert(sizeof(struct wnet_frame) == 48, "wire format");
static_assert(sizeof(struct wnet_hello) == 104, "wire format");
static_assert(sizeof(struct wnet_challenge) == 56, "wire format");
static_assert(sizeof(struct wnet_welcome) == 40, "wire format");

static inline bool wnet_frame_is_greeting(const struct wnet_frame *frame)
{
	return frame->type >= WNET_HELLO && frame->type <= WNET_REFUSAL;
}

/* The bytes of bulk that travel in the same direction as the frame. */
static inline __u32 wnet_frame_bulk_sent(const struct wnet_frame *frame)
{
	return frame->flags & WNET_FRAME_BULK_IN ? 0 : le32_to_cpu(frame->bulk_size);
}

static inline const char *wnet_request_fault(__u32 flags, __u32 body_size, __u32 bulk_size)
{
	if (flags & ~(WNET_CALLER_FLAGS | WNET_FRAME_INVALIDATE))
		return "unknown flags";
	if ((flags & WNET_FRAME_BULK) == WNET_FRAME_BULK)
		return "bulk in both directions";
	if (bulk_size && !(flags & WNET_FRAME_BULK))
		return "bulk without a direction";
	return body_size > WNET_MAX_BODY || bulk_size > WNET_MAX_BULK ? "oversized request" : NULL;
}

/* What is wrong with a header whose checksum is right, or NULL. */
static inline const char *wnet_frame_fault(const struct wnet_frame *frame)
{
	__u32 body_size = le32_to_cpu(frame->body_size);
	__u32 bulk_size = le32_to_cpu(frame->bulk_size);
	__u32 body_room = 0, bulk_room = 0;

	switch (frame->type) {
	case WNET_REQUEST:
		return wnet_request_fault(frame->flags, body_size, bulk_size);
	case WNET_REPLY:
		if (le32_to_cpu(frame->status) > WNET_MAX_STATUS)
			return "status out of range";
		body_room = WNET_MAX_BODY;
		bulk_room = WNET_MAX_BULK;
		break;
	case WNET_NOTICE:
		body_room = WNET_MAX_BODY;
		break;
	case WNET_ACK:
	case WNET_PING:
	case WNET_PONG:
		break;
	default:
		if (!wnet_frame_is_greeting(frame))
			return "unknown type of frame";
		body_room = WNET_MAX_GREETING;
	}
	if (frame->flags)
		return "unknown flags";
	return body_size > body_room || bulk_size > bulk_room ? "oversized frame" : NULL;
}

/* The error that a refusal stands for. Its sender is not authenticated, so few are believed. */
static inline int wnet_refusal_error(const struct wnet_frame *frame)
{
	__u32 status = le32_to_cpu(frame->status);

	if (status == EKEYREJECTED || status == ENOENT || status == EPROTONOSUPPORT)
		return -(int)status;
	return -EPROTO;
}

/* Whether the server's choices lie within what was offered, and let every class proceed. */
static inline bool wnet_challenge_fits(const struct wnet_challenge *challenge,
				       const struct wnet_hello *hello)
{
	__u16 version = le16_to_cpu(challenge->version);

	return version >= le16_to_cpu(hello->min_version) &&
	       version <= le16_to_cpu(hello->max_version) &&
	       !(challenge->features & ~hello->features) &&
	       !(challenge->options & ~hello->options) &&
	       le16_to_cpu(challenge->credits[WNET_CLASS_URGENT]) >= WNET_URGENT_CREDITS &&
	       challenge->credits[WNET_CLASS_SMALL] && challenge->credits[WNET_CLASS_BULK] &&
	       le32_to_cpu(challenge->window) >= WNET_MAX_BULK;
}

#endif
