/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A filesystem's settings as records, and the keys that are sealed in them. */
#ifndef WEFT_COMMON_SETTINGS_H
#define WEFT_COMMON_SETTINGS_H

#include <stdint.h>
#include <weft/wire_settings.h>

/* What a target needs of them, in one block of memory. */
struct weft_settings {
	uint8_t mac_key[WEFT_MAC_KEY_SIZE];
	size_t size;
	__u64 records[];
};

/* An opened KEY_RING. */
struct weft_keys {
	size_t size; /* of the records; zero if the filesystem has no ring */
	uint8_t mac_key[WEFT_MAC_KEY_SIZE];
	__u64 records[WEFT_MAX_SETTINGS / 8];
};

/* Why these bytes are no settings, or NULL. */
const char *weft_settings_fault(const void *records, size_t size);

/* Returns 0, or -EKEYREVOKED if there are rings and @secret opens none. */
int weft_keys_open(struct weft_keys *keys, const void *settings, size_t size,
		   const uint8_t secret[WNET_KEY_SIZE]);
/* Adds a KEY_RING for each full key. Returns false if there is no room. */
bool weft_keys_seal(const struct weft_keys *keys, struct weft_writer *settings);
void weft_keys_free(struct weft_keys *keys);

static inline uint64_t weft_settings_version(const void *records)
{
	const struct weft_settings_head *head =
		(const void *)((const struct weft_record *)records + 1);

	return le64_to_cpu(head->version);
}

static inline const struct weft_key *weft_next_key(struct weft_reader *reader)
{
	return weft_read_type(reader, WEFT_REC_KEY, sizeof(struct weft_key));
}

static inline const struct weft_limit *weft_next_limit(struct weft_reader *reader)
{
	return weft_read_type(reader, WEFT_REC_LIMIT, sizeof(struct weft_limit));
}

#endif
