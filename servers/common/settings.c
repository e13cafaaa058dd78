// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/common/settings.h"

#include <sodium.h>
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

static_assert(offsetof(struct weft_keys, records) ==
		      offsetof(struct weft_keys, mac_key) + WEFT_MAC_KEY_SIZE,
	      "the two are sealed as one");

static bool is_sound_pool(const struct weft_pool *pool)
{
	if (!pool || !pool->id || pool->name[WEFT_POOL_NAME_MAX])
		return false;
	for (size_t i = 1; i < weft_pool_size(pool); i++)
		if (weft_pool_ost(pool, i) <= weft_pool_ost(pool, i - 1))
			return false;
	return true;
}

static bool is_sound_limit(const struct weft_limit *limit)
{
	return limit && le64_to_cpu(limit->operations) <= WEFT_LIMIT_MAX &&
	       le64_to_cpu(limit->bytes) <= WEFT_LIMIT_MAX;
}

const char *weft_settings_fault(const void *records, size_t size)
{
	struct weft_reader reader = weft_reader(records, size);
	const struct weft_record *record = weft_read(&reader);
	unsigned int limits = 0;

	if (size > WEFT_MAX_SETTINGS)
		return "the settings are larger than 256 KiB";
	if (!record || !weft_records_are_whole(records, size) ||
	    !weft_record_fixed(record, WEFT_REC_SETTINGS, sizeof(struct weft_settings_head)))
		return "the settings are malformed";
	while ((record = weft_read(&reader))) {
		unsigned int type = le16_to_cpu(record->type);

		if (type == WEFT_REC_POOL &&
		    !is_sound_pool(weft_record_fixed(record, type, sizeof(struct weft_pool))))
			return "a pool is malformed";
		if (type == WEFT_REC_LIMIT &&
		    !is_sound_limit(weft_record_fixed(record, type, sizeof(struct weft_limit))))
			return "a limit is malformed";
		if (type == WEFT_REC_KEY_RING &&
		    !weft_record_fixed(record, type, sizeof(struct weft_key_ring)))
			return "a ring of keys is malformed";
		if (type == WEFT_REC_LIMIT && ++limits > WEFT_MAX_LIMITS)
			return "a filesystem has at most 256 limits";
	}
	return NULL;
}

/* The handshake uses the secret itself. */
static void derive_box_key(uint8_t key[crypto_secretbox_KEYBYTES], const uint8_t *secret)
{
	if (sodium_init() < 0)
		weft_fatal("libsodium cannot start");
	crypto_kdf_derive_from_key(key, crypto_secretbox_KEYBYTES, 1, "weftring", secret);
}

/* What follows it is cleared, so that a record can be added. */
static size_t whole_part(void *records, size_t size)
{
	struct weft_reader reader = weft_reader(records, size);

	while (weft_read(&reader))
		;
	explicit_bzero((char *)records + size - reader.left, reader.left);
	return size - reader.left;
}

int weft_keys_open(struct weft_keys *keys, const void *settings, size_t size,
		   const uint8_t secret[WNET_KEY_SIZE])
{
	const size_t overhead = crypto_secretbox_MACBYTES + WEFT_MAC_KEY_SIZE;
	struct weft_reader reader = weft_reader(settings, size);
	uint8_t key[crypto_secretbox_KEYBYTES];
	const struct weft_key_ring *ring;
	int error = 0;

	keys->size = 0;
	derive_box_key(key, secret);
	while (!keys->size && (ring = weft_read_type(&reader, WEFT_REC_KEY_RING, sizeof(*ring)))) {
		size_t sealed = weft_record_tail_size(weft_record_of(ring));

		error = -EKEYREVOKED;
		if (sealed > overhead && sealed - overhead <= sizeof(keys->records) &&
		    !crypto_secretbox_open_easy(
			    (uint8_t *)keys + offsetof(struct weft_keys, mac_key),
			    weft_record_tail(weft_record_of(ring)), sealed, ring->nonce, key))
			keys->size = whole_part(keys->records, sealed - overhead);
	}
	explicit_bzero(key, sizeof(key));
	return keys->size ? 0 : error;
}

bool weft_keys_seal(const struct weft_keys *keys, struct weft_writer *settings)
{
	struct weft_reader reader = weft_reader(keys->records, keys->size);
	size_t size = WEFT_MAC_KEY_SIZE + keys->size;
	uint8_t box_key[crypto_secretbox_KEYBYTES];
	const struct weft_key *key;

	while ((key = weft_next_key(&reader))) {
		struct weft_key_ring *ring;

		if (key->scope.root)
			continue;
		ring = weft_write(settings, WEFT_REC_KEY_RING, sizeof(*ring), NULL,
				  crypto_secretbox_MACBYTES + size);
		if (!ring)
			return false;
		weft_random(ring->nonce, sizeof(ring->nonce));
		derive_box_key(box_key, key->secret);
		crypto_secretbox_easy((uint8_t *)(ring + 1),
				      (const uint8_t *)keys + offsetof(struct weft_keys, mac_key),
				      size, ring->nonce, box_key);
		explicit_bzero(box_key, sizeof(box_key));
	}
	return true;
}

void weft_keys_free(struct weft_keys *keys)
{
	if (keys)
		explicit_bzero(keys, offsetof(struct weft_keys, records) + keys->size);
	free(keys);
}
