// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/traffic/load.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/target.h"

#define IDLE_MS (60 * 60 * 1000)

void weft_load_init(struct weft_load_table *table, size_t max_entries)
{
	*table = (struct weft_load_table){ .max_entries = max_entries };
	TAILQ_INIT(&table->entries);
	weft_random(table->hash_key, sizeof(table->hash_key));
}

static void free_entry(struct weft_hash_node *node)
{
	free(container_of(node, struct weft_load_entry, node));
}

void weft_load_destroy(struct weft_load_table *table)
{
	weft_hash_clear(&table->hash, free_entry);
}

void weft_load_expire(struct weft_load_table *table, uint64_t now_ms)
{
	struct weft_load_entry *entry;

	while ((entry = TAILQ_LAST(&table->entries, weft_load_entries)) &&
	       (table->hash.count > table->max_entries || now_ms > entry->last_ms + IDLE_MS)) {
		TAILQ_REMOVE(&table->entries, entry, link);
		weft_hash_remove(&table->hash, &entry->node);
		free(entry);
	}
}

/* Takes it off the list. */
static struct weft_load_entry *find_or_add(struct weft_load_table *table,
					   const struct weft_origin *origin, uint64_t now_ms)
{
	struct weft_load_entry *entry;
	struct weft_hash_node *node;
	uint64_t key;

	crypto_shorthash((uint8_t *)&key, (const uint8_t *)origin, sizeof(*origin),
			 table->hash_key);
	for (node = weft_hash_find(&table->hash, key); node; node = weft_hash_find_next(node)) {
		entry = container_of(node, struct weft_load_entry, node);
		if (!memcmp(&entry->origin, origin, sizeof(*origin))) {
			TAILQ_REMOVE(&table->entries, entry, link);
			return entry;
		}
	}
	entry = weft_alloc(sizeof(*entry));
	entry->origin = *origin;
	entry->first_ms = now_ms;
	weft_hash_add(&table->hash, &entry->node, key);
	weft_load_expire(table, now_ms);
	return entry;
}

void weft_load_add(struct weft_load_table *table, const struct weft_origin *origin,
		   const struct weft_amounts *amounts, uint64_t now_ms)
{
	struct weft_load_entry *entry = TAILQ_FIRST(&table->entries);

	if (!entry || memcmp(&entry->origin, origin, sizeof(*origin))) {
		entry = find_or_add(table, origin, now_ms);
		TAILQ_INSERT_HEAD(&table->entries, entry, link);
	}
	entry->last_ms = now_ms;
	entry->amounts.operations += amounts->operations;
	entry->amounts.bytes_read += amounts->bytes_read;
	entry->amounts.bytes_written += amounts->bytes_written;
}

void weft_load_report(const struct weft_load_table *table, struct weft_writer *writer,
		      uint64_t now_ms)
{
	const struct weft_load_entry *entry;

	TAILQ_FOREACH(entry, &table->entries, link) {
		struct weft_load *load = weft_write(writer, WEFT_REC_LOAD, sizeof(*load), NULL, 0);

		if (!load)
			break;
		memcpy(load->job, entry->origin.job, sizeof(load->job));
		memcpy(load->ip, entry->origin.ip, sizeof(load->ip));
		load->uid = cpu_to_le32(entry->origin.uid);
		load->age_ms = cpu_to_le32(MIN(now_ms - entry->first_ms, UINT32_MAX));
		load->operations = cpu_to_le64(entry->amounts.operations);
		load->bytes_read = cpu_to_le64(entry->amounts.bytes_read);
		load->bytes_written = cpu_to_le64(entry->amounts.bytes_written);
	}
}

static bool is_upkeep(unsigned int opcode)
{
	switch (opcode) {
	case WEFT_OP_GET_MAP:
	case WEFT_OP_SESSION:
	case WEFT_OP_RECLAIM:
	case WEFT_OP_RETURN:
	case WEFT_OP_GET_INOS:
	case WEFT_OP_QUOTA_GRANT:
	case WEFT_OP_BEGIN_EARLY:
	case WEFT_OP_END_EARLY:
	case WEFT_OP_HURRY:
	case WEFT_OP_GRANT:
		return true;
	default:
		return false;
	}
}

static void take_caller(struct weft_origin *origin, const struct weft_caller *caller)
{
	weft_caller_job(caller, origin->job);
	origin->uid = le32_to_cpu(caller->uid);
}

void weft_load_measure(const struct wnet_incoming *incoming,
		       void (*take)(void *context, const struct weft_origin *origin,
				    const struct weft_amounts *amounts),
		       void *context)
{
	const struct weft_caller *caller = weft_request_caller(incoming);
	struct weft_reader body = weft_reader(incoming->body, incoming->body_size);
	struct weft_reader bulk = weft_reader(incoming->bulk, incoming->bulk_size);
	struct weft_amounts amounts = { 0 };
	const struct weft_record *record;
	struct weft_origin origin;
	struct wnet_addr remote;

	if (!caller || !caller->session || is_upkeep(incoming->opcode))
		return;
	take_caller(&origin, caller);
	wnet_client_addrs(incoming->client, &remote, NULL);
	memcpy(origin.ip, remote.ip, sizeof(origin.ip));
	if (incoming->opcode != WEFT_OP_BATCH && incoming->opcode != WEFT_OP_LOG) {
		amounts.operations = 1;
		amounts.bytes_read = incoming->opcode == WEFT_OP_READ ? incoming->bulk_room : 0;
		amounts.bytes_written = incoming->opcode == WEFT_OP_WRITE ? incoming->bulk_size : 0;
		take(context, &origin, &amounts);
		return;
	}
	while ((record = weft_read(&body) ?: weft_read(&bulk))) {
		caller = weft_record_fixed(record, WEFT_REC_CALLER, sizeof(*caller));
		if (caller && amounts.operations) {
			take(context, &origin, &amounts);
			amounts = (struct weft_amounts){ 0 };
		}
		if (caller)
			take_caller(&origin, caller);
		amounts.operations += weft_record_is_change(record);
		if (le16_to_cpu(record->type) == WEFT_REC_STORE)
			amounts.bytes_written += weft_record_tail_size(record);
	}
	if (amounts.operations)
		take(context, &origin, &amounts);
}
