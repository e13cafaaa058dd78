// SPDX-License-Identifier: GPL-2.0-or-later
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <stdlib.h>

#include "handshake.h"

#define URGENT_CREDITS (2 * WNET_URGENT_CREDITS)
#define SMALL_CREDITS 512
#define BULK_CREDITS 256
#define WINDOW (64 << 20)

void wnet_random(void *data, size_t size)
{
	arc4random_buf(data, size);
}

void wnet_handshake_proof(const uint8_t *key, const struct wnet_greetings *greetings,
			  const char *label, uint8_t proof[WNET_PROOF_SIZE])
{
	struct hmac_sha256_ctx hmac;

	hmac_sha256_set_key(&hmac, WNET_KEY_SIZE, key);
	hmac_sha256_update(&hmac, strlen(label), (const uint8_t *)label);
	hmac_sha256_update(&hmac, greetings->hello_size, (const uint8_t *)greetings->hello_bytes);
	hmac_sha256_update(&hmac, greetings->challenge_size,
			   (const uint8_t *)greetings->challenge_bytes);
	hmac_sha256_digest(&hmac, WNET_PROOF_SIZE, proof);
	explicit_bzero(&hmac, sizeof(hmac));
}

/* A proof and a welcome both begin with the HMAC. */
static bool is_proved(struct wnet_conn *conn, const struct wnet_key *key, const char *label)
{
	uint8_t proof[WNET_PROOF_SIZE];

	wnet_handshake_proof(key->secret, &conn->greetings, label, proof);
	return memeql_sec(proof, conn->greetings.latest, sizeof(proof));
}

static void adopt_challenge(struct wnet_conn *conn)
{
	const struct wnet_challenge *challenge = &conn->greetings.challenge;

	wnet_credits_init(&conn->credits, challenge);
	conn->bulk_crc = !(le32_to_cpu(challenge->options) & WNET_OPTION_NO_BULK_CRC);
}

static bool is_own(const struct wnet_key *key)
{
	return !key->rights.words[0] && !key->rights.words[1];
}

/* While keys change, the server may know one that this node lacks, and lack one that it knows. */
static const struct wnet_key *pick_key(const struct wnet_node *node, unsigned int refusals)
{
	const struct wnet_key *key = node->keys;
	unsigned int count = 0;

	for (unsigned int i = 0; i < node->nr_keys; i++)
		count += is_own(&node->keys[i]);
	for (unsigned int skips = count ? refusals % count : 0; count; key++)
		if (is_own(key) && !skips--)
			break;
	return key;
}

void wnet_handshake_open(struct wnet_conn *conn, const struct wnet_hello *identity,
			 unsigned int refusals)
{
	struct wnet_hello *hello = &conn->greetings.hello;

	memcpy(conn->key.secret, pick_key(conn->node, refusals)->secret, WNET_KEY_SIZE);
	*hello = *identity;
	hello->magic = cpu_to_le32(WNET_MAGIC);
	hello->min_version = cpu_to_le16(WNET_VERSION);
	hello->max_version = cpu_to_le16(WNET_VERSION);
	hello->features = cpu_to_le64(conn->node->config.features);
	wnet_random(hello->nonce, sizeof(hello->nonce));
	memcpy(hello->realm, conn->node->realm, sizeof(hello->realm));
	conn->greetings.hello_size = sizeof(*hello);
	conn->expected = WNET_CHALLENGE;
	wnet_conn_send(conn, wnet_message_new(WNET_HELLO, hello, sizeof(*hello)));
}

static void take_challenge(struct wnet_conn *conn, uint32_t size)
{
	struct wnet_greetings *greetings = &conn->greetings;
	uint8_t proof[WNET_PROOF_SIZE];

	memcpy(greetings->challenge_bytes, greetings->latest, size);
	greetings->challenge_size = size;
	if (size < sizeof(greetings->challenge) ||
	    !wnet_challenge_fits(&greetings->challenge, &greetings->hello)) {
		wnet_conn_fail(conn, -EPROTO, "malformed challenge");
		return;
	}
	adopt_challenge(conn);
	wnet_handshake_proof(conn->key.secret, greetings, WNET_CLIENT_LABEL, proof);
	conn->expected = WNET_WELCOME;
	wnet_conn_send(conn, wnet_message_new(WNET_PROOF, proof, sizeof(proof)));
}

bool wnet_handshake_continue(struct wnet_conn *conn, uint64_t *link)
{
	uint32_t size = le32_to_cpu(conn->rx.frame.body_size);
	struct wnet_welcome welcome;

	if (conn->rx.frame.type == WNET_REFUSAL) {
		wnet_conn_fail(conn, wnet_refusal_error(&conn->rx.frame), NULL);
	} else if (conn->expected == WNET_CHALLENGE) {
		take_challenge(conn, size);
	} else if (size < sizeof(welcome)) {
		wnet_conn_fail(conn, -EPROTO, "malformed welcome");
	} else if (!is_proved(conn, &conn->key, WNET_SERVER_LABEL)) {
		wnet_conn_fail(conn, -EKEYREJECTED, NULL);
	} else {
		memcpy(&welcome, conn->greetings.latest, sizeof(welcome));
		*link = le64_to_cpu(welcome.link);
		conn->expected = 0;
		return true;
	}
	return false;
}

/* The client closes, since closing here could lose the refusal. The deadline still holds. */
static void refuse(struct wnet_conn *conn, int error, const char *why)
{
	struct wnet_message *message = wnet_message_new(WNET_REFUSAL, NULL, 0);
	char remote[WNET_ADDR_TEXT_SIZE];

	if (message)
		message->frame.status = cpu_to_le32(error);
	conn->expected = WNET_REFUSAL;
	wnet_addr_format(&conn->remote, remote);
	wnet_node_log(conn->node, "refused %s: %s", remote, why);
	wnet_conn_send(conn, message);
}

static void take_hello(struct wnet_conn *conn, uint32_t size)
{
	struct wnet_greetings *greetings = &conn->greetings;
	struct wnet_challenge *challenge = &greetings->challenge;
	const struct wnet_hello *hello = &greetings->hello;

	memcpy(greetings->hello_bytes, greetings->latest, size);
	greetings->hello_size = size;
	if (size < sizeof(*hello) || hello->magic != cpu_to_le32(WNET_MAGIC)) {
		wnet_conn_fail(conn, -EPROTO, "malformed hello");
		return;
	}
	if (le16_to_cpu(hello->min_version) > WNET_VERSION ||
	    le16_to_cpu(hello->max_version) < WNET_VERSION) {
		refuse(conn, EPROTONOSUPPORT, "it speaks another version of the protocol");
		return;
	}
	if (memcmp(hello->realm, conn->node->realm, sizeof(hello->realm))) {
		refuse(conn, ENOENT, "it wants another filesystem");
		return;
	}
	challenge->version = cpu_to_le16(WNET_VERSION);
	challenge->credits[WNET_CLASS_URGENT] = cpu_to_le16(URGENT_CREDITS);
	challenge->credits[WNET_CLASS_SMALL] = cpu_to_le16(SMALL_CREDITS);
	challenge->credits[WNET_CLASS_BULK] = cpu_to_le16(BULK_CREDITS);
	challenge->features = hello->features & cpu_to_le64(conn->node->config.features);
	challenge->options = hello->options & cpu_to_le32(WNET_OPTION_NO_BULK_CRC);
	challenge->window = cpu_to_le32(WINDOW);
	wnet_random(challenge->nonce, sizeof(challenge->nonce));
	greetings->challenge_size = sizeof(*challenge);
	adopt_challenge(conn);
	conn->expected = WNET_PROOF;
	wnet_conn_send(conn, wnet_message_new(WNET_CHALLENGE, challenge, sizeof(*challenge)));
}

bool wnet_handshake_answer(struct wnet_conn *conn)
{
	for (unsigned int i = 0; conn->expected == WNET_PROOF && i < conn->node->nr_keys; i++) {
		if (is_proved(conn, &conn->node->keys[i], WNET_CLIENT_LABEL)) {
			conn->key = conn->node->keys[i];
			return true;
		}
	}
	if (conn->expected == WNET_HELLO)
		take_hello(conn, le32_to_cpu(conn->rx.frame.body_size));
	else if (conn->expected != WNET_PROOF)
		wnet_conn_fail(conn, -EPROTO, NULL);
	else if (conn->node->config.awaits_keys)
		wnet_conn_fail(conn, -EAGAIN, NULL);
	else
		refuse(conn, EKEYREJECTED, "it has another key");
	return false;
}

void wnet_handshake_welcome(struct wnet_conn *conn, uint64_t link)
{
	struct wnet_welcome welcome = { .link = cpu_to_le64(link) };

	wnet_handshake_proof(conn->key.secret, &conn->greetings, WNET_SERVER_LABEL, welcome.proof);
	conn->expected = 0;
	wnet_conn_send(conn, wnet_message_new(WNET_WELCOME, &welcome, sizeof(welcome)));
}

void wnet_handshake_forget_keys(struct wnet_node *node)
{
	if (node->keys)
		explicit_bzero(node->keys, node->nr_keys * sizeof(*node->keys));
	free(node->keys);
}

static bool is_listed(const struct wnet_node *node, const struct wnet_key *key)
{
	for (unsigned int i = 0; i < node->nr_keys; i++)
		if (memeql_sec(&node->keys[i], key, sizeof(*key)))
			return true;
	return false;
}

int wnet_node_set_keys(struct wnet_node *node, const struct wnet_key *keys, unsigned int count)
{
	struct wnet_key *copy = count ? calloc(count, sizeof(*keys)) : NULL;
	struct wnet_conn *conn, *next;

	if (!copy)
		return count ? -ENOMEM : -EINVAL;
	wnet_node_lock(node);
	wnet_handshake_forget_keys(node);
	node->keys = memcpy(copy, keys, count * sizeof(*keys));
	node->nr_keys = count;
	node->config.awaits_keys = false;
	for (conn = TAILQ_FIRST(&node->conns); conn; conn = next) {
		next = TAILQ_NEXT(conn, link);
		if (conn->client && !is_listed(node, &conn->key))
			wnet_conn_fail(conn, -EKEYREVOKED, "its key was removed");
	}
	wnet_node_unlock(node);
	return 0;
}
