// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/common/base.h"
#include "servers/common/settings.h"
#include "tools/testing/fuzz/fuzz.h"

static void add_pool(struct weft_writer *writer)
{
	const __le16 osts[] = { 0, cpu_to_le16(1), cpu_to_le16(3) };
	size_t size = fuzz_byte() % 4 * sizeof(*osts);
	struct weft_pool *pool = weft_write(writer, WEFT_REC_POOL, sizeof(*pool), osts, size);

	if (!pool)
		return;
	*pool = (struct weft_pool){ .id = cpu_to_le32(1), .name = "a" };
	fuzz_scribble(pool, sizeof(*pool) + size);
}

static void add_limit(struct weft_writer *writer)
{
	struct weft_limit *limit = weft_write(writer, WEFT_REC_LIMIT, sizeof(*limit), NULL, 0);

	if (!limit)
		return;
	limit->operations = cpu_to_le64(1);
	limit->kind = cpu_to_le32(WEFT_LIMIT_JOB);
	fuzz_scribble(limit, sizeof(*limit));
}

static void add_rings(struct weft_writer *writer)
{
	struct weft_keys *ring = weft_alloc(sizeof(*ring));
	struct weft_writer records = weft_writer(ring->records, 2048);

	for (int i = 0; i < 2; i++) {
		struct weft_key *key = weft_write(&records, WEFT_REC_KEY, sizeof(*key), NULL, 0);

		key->secret[0] = i;
		key->name[0] = 'a' + i;
		fuzz_scribble(key, sizeof(*key));
	}
	fuzz_records(&records);
	fuzz_damage(&records);
	ring->size = records.used;
	weft_keys_seal(ring, writer);
	weft_keys_free(ring);
}

static void (*const parts[])(struct weft_writer *writer) = { add_pool, add_limit, add_rings,
							     fuzz_records };

void fuzz_settings(struct weft_writer *writer, uint64_t version)
{
	struct weft_settings_head *head =
		weft_write(writer, WEFT_REC_SETTINGS, sizeof(*head), NULL, 0);

	head->version = cpu_to_le64(version);
	fuzz_scribble(head, sizeof(*head));
	for (unsigned int part; (part = fuzz_byte() % (ARRAY_SIZE(parts) + 1));)
		parts[part - 1](writer);
	fuzz_damage(writer);
}
