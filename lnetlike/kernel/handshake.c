// SPDX-License-Identifier: GPL-2.0-or-later
#include <crypto/algapi.h>
#include <crypto/hash.h>
#include <linux/random.h>

#include "handshake.h"
#include "output.h"
#include "rail.h"

static int prove(struct wnet_rail *rail, const char *label, u8 proof[WNET_PROOF_SIZE])
{
	SHASH_DESC_ON_STACK(hmac, rail->peer->hmac);
	int error;

	hmac->tfm = rail->peer->hmac;
	mutex_lock(&rail->peer->hmac_mutex);
	error = crypto_shash_init(hmac);
	if (!error)
		error = crypto_shash_update(hmac, label, strlen(label));
	if (!error)
		error = crypto_shash_update(hmac, (const u8 *)&rail->hello, sizeof(rail->hello));
	if (!error)
		error = crypto_shash_finup(hmac, rail->challenge_bytes, rail->challenge_size,
					   proof);
	mutex_unlock(&rail->peer->hmac_mutex);
	shash_desc_zero(hmac);
	return error;
}

void wnet_handshake_open(struct wnet_rail *rail)
{
	struct wnet_hello *hello = &rail->hello;
	struct wnet_peer *peer = rail->peer;

	*hello = (struct wnet_hello){
		.magic = cpu_to_le32(WNET_MAGIC),
		.min_version = cpu_to_le16(WNET_VERSION),
		.max_version = cpu_to_le16(WNET_VERSION),
		.features = cpu_to_le64(peer->config.features),
		.options = cpu_to_le32(peer->config.no_bulk_checksum ? WNET_OPTION_NO_BULK_CRC : 0),
		.rail = cpu_to_le32(rail - peer->rails),
	};
	memcpy(hello->client, peer->identity, sizeof(hello->client));
	get_random_bytes(hello->nonce, sizeof(hello->nonce));
	memcpy(hello->realm, peer->realm, sizeof(hello->realm));
	rail->expected = WNET_CHALLENGE;
	wnet_output_greet(rail, WNET_HELLO, hello, sizeof(*hello));
}

static int take_challenge(struct wnet_rail *rail, const void *body, u32 size)
{
	u8 proof[WNET_PROOF_SIZE];
	int error;

	if (size < sizeof(rail->challenge) || !wnet_challenge_fits(body, &rail->hello))
		return wnet_rail_blame(rail, -EPROTO, "a malformed challenge");
	memcpy(rail->challenge_bytes, body, size);
	rail->challenge_size = size;
	rail->bulk_crc = !(le32_to_cpu(rail->challenge.options) & WNET_OPTION_NO_BULK_CRC);
	error = prove(rail, WNET_CLIENT_LABEL, proof);
	if (error)
		return error;
	rail->expected = WNET_WELCOME;
	wnet_output_greet(rail, WNET_PROOF, proof, sizeof(proof));
	return 0;
}

static int take_welcome(struct wnet_rail *rail, const struct wnet_welcome *welcome, u32 size)
{
	u8 proof[WNET_PROOF_SIZE];
	int error;

	if (size < sizeof(*welcome))
		return wnet_rail_blame(rail, -EPROTO, "a malformed welcome");
	error = prove(rail, WNET_SERVER_LABEL, proof);
	if (error)
		return error;
	if (crypto_memneq(proof, welcome->proof, sizeof(proof)))
		return -EKEYREJECTED;
	return wnet_rail_welcomed(rail, le64_to_cpu(welcome->link));
}

int wnet_handshake_continue(struct wnet_rail *rail, const struct wnet_frame *frame,
			    const void *body)
{
	if (frame->type == WNET_CHALLENGE)
		return take_challenge(rail, body, le32_to_cpu(frame->body_size));
	if (frame->type == WNET_WELCOME)
		return take_welcome(rail, body, le32_to_cpu(frame->body_size));
	return wnet_refusal_error(frame);
}
