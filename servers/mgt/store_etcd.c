// SPDX-License-Identifier: GPL-2.0-or-later
/* The shared store: keys in etcd, which any number of MGSs read and change. */
#include <stdio.h>
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/etcd/presence.h"
#include "servers/etcd/watch.h"
#include "servers/mgt/etcd_keys.h"
#include "servers/mgt/replicas.h"
#include "servers/mgt/store.h"

enum {
	GET_TICKET = WEFT_MGT_PAGE_GETS,
	GET_SERVERS
};

struct etcd_store {
	struct weft_mgt_store base;
	const struct weft_label *label;
	struct weft_etcd *etcd;
	struct weft_etcd_watch *watch;
	struct weft_etcd_presence presence;
	struct weft_mgt_key ticket_key, server_key;
	struct weft_mgt_copy copy;
	uint64_t highest_map, highest_settings; /* the versions that clients may have seen */
};

static struct etcd_store *store_of(struct weft_mgt_store *base)
{
	return container_of(base, struct etcd_store, base);
}

static void forget_others(struct weft_mgt_store *base)
{
	while (base->nr_others)
		free(base->others[--base->nr_others].records);
}

/* Skips what it cannot read, since the list only informs. Returns whether this MGS is in it. */
static bool take_servers(struct etcd_store *store, const json_t *found)
{
	const json_t *pairs = json_object_get(found, "kvs");
	struct weft_mgt_store *base = &store->base;
	bool is_listed = false;

	forget_others(base);
	for (size_t i = 0; i < json_array_size(pairs); i++) {
		size_t size;
		void *records = weft_etcd_read_bytes(json_array_get(pairs, i), "value", &size);
		bool is_sound = records && weft_mgt_is_sound(WEFT_MGT_TARGET, records, size);
		bool is_own = is_sound && !memcmp(weft_mgt_info_in(records)->uuid,
						  store->label->uuid, WEFT_UUID_SIZE);

		is_listed |= is_own;
		if (is_sound && !is_own && base->nr_others < WEFT_MGT_MAX_OTHERS)
			base->others[base->nr_others++] = (struct weft_mgt_other){ records, size };
		else
			free(records);
	}
	return is_listed;
}

static uint64_t ticket_in(const json_t *found)
{
	const json_t *pair = json_array_get(json_object_get(found, "kvs"), 0);
	size_t size;
	__le64 *stored = weft_etcd_read_bytes(pair, "value", &size);
	uint64_t ticket = stored && size >= sizeof(*stored) ? le64_to_cpu(*stored) : 0;

	free(stored);
	return ticket;
}

static void note_versions(struct etcd_store *store)
{
	store->highest_map = le64_to_cpu(store->copy.head.map->version);
	store->highest_settings = le64_to_cpu(store->copy.head.state->settings_version);
}

static const char *check_head(const struct etcd_store *store)
{
	const struct weft_mgt_head *head = &store->copy.head;

	if (le32_to_cpu(head->state->flags) & WEFT_MGT_ARRIVING)
		return "the move of the filesystem's map has not ended: run weftctl move-mgt again";
	if (le64_to_cpu(head->map->version) < store->highest_map ||
	    le64_to_cpu(head->state->settings_version) < store->highest_settings)
		return "its map is older than one that this MGS has served: if it was restored, restart weftd";
	return NULL;
}

/* etcd has a quorum confirm a read, so this one lacks nothing that was stored before it. */
static int read_page(struct etcd_store *store, struct weft_mgt_map *map, bool *is_listed)
{
	json_t *txn = weft_mgt_page_request(store->label, &store->copy, map), *reply;
	const char *fault;

	weft_etcd_get(txn, weft_etcd_key(store->ticket_key.text));
	weft_etcd_get(txn, weft_etcd_with(weft_mgt_spans(store->label, "servers/"), "limit",
					  weft_etcd_number(WEFT_MGT_MAX_OTHERS + 1)));
	reply = weft_etcd_call(store->etcd, "kv/txn", txn);
	if (!reply)
		return -EAGAIN;
	fault = weft_mgt_page_take(store->label, &store->copy, map, reply) ?: check_head(store);
	store->base.ticket = ticket_in(weft_etcd_found(reply, GET_TICKET));
	*is_listed = take_servers(store, weft_etcd_found(reply, GET_SERVERS));
	json_decref(reply);
	if (!fault)
		return 0;
	weft_mgt_copy_clear(&store->copy, map);
	weft_etcd_blame(store->etcd, fault);
	return -EUCLEAN;
}

static int etcd_store_read(struct weft_mgt_store *base, struct weft_mgt_map *map)
{
	struct etcd_store *store = store_of(base);
	bool is_listed;
	int error;

	do {
		error = read_page(store, map, &is_listed);
	} while (!error && store->copy.has_more);
	if (error)
		return error;
	note_versions(store);
	weft_etcd_presence_keep(&store->presence, store->etcd, store->server_key.text, is_listed);
	return 0;
}

/* Adds the operations of @change to @txn, and makes @head the one that goes with them. */
static void add_change(const struct weft_label *label, const struct weft_mgt_map *map,
		       const struct weft_mgt_change *change, json_t *txn,
		       struct weft_mgt_head *head)
{
	const struct weft_target_info *info;
	const struct weft_mgt_entry *old;

	if (change->part == WEFT_MGT_SETTINGS) {
		head->state->settings_version = cpu_to_le64(weft_settings_version(change->records));
		weft_etcd_put(txn, weft_mgt_span(label, "settings"), change->records, change->size);
		return;
	}
	info = weft_mgt_info_in(change->records);
	old = weft_mgt_map_find(map, le32_to_cpu(info->target));
	head->map->version = info->version;
	if (weft_mgt_replicas_in(change->records, change->size))
		head->state->required_features |= cpu_to_le64(WEFT_MGT_ETCD_REPLICAS);
	head->state->nr_targets = cpu_to_le32(map->by_target.count + !old);
	if (old)
		weft_etcd_delete(
			txn, weft_mgt_entry_span(label, le64_to_cpu(weft_mgt_info(old)->version)));
	weft_etcd_put(txn, weft_mgt_entry_span(label, le64_to_cpu(info->version)), change->records,
		      change->size);
}

static int etcd_store_write(struct weft_mgt_store *base, const struct weft_mgt_map *map,
			    const struct weft_mgt_change *change, uint64_t ticket)
{
	struct etcd_store *store = store_of(base);
	struct weft_mgt_head *old = &store->copy.head, head;
	json_t *txn = weft_etcd_txn(), *reply;
	__le64 stored_ticket = cpu_to_le64(ticket);
	int error;

	weft_mgt_head_adopt(&head, weft_memdup(old->records, old->size), old->size);
	/* A revision comes again in an etcd that is new or restored. */
	weft_etcd_if_revision(txn, weft_mgt_span(store->label, "head"), old->revision);
	weft_etcd_if_value(txn, weft_mgt_span(store->label, "head"), old->records, old->size);
	add_change(store->label, map, change, txn, &head);
	weft_etcd_put(txn, weft_mgt_span(store->label, "head"), head.records, head.size);
	weft_etcd_put(txn, weft_etcd_key(store->ticket_key.text), &stored_ticket,
		      sizeof(stored_ticket));
	reply = weft_etcd_call(store->etcd, "kv/txn", txn);
	head.revision = weft_etcd_read_number(json_object_get(reply, "header"), "revision");
	if (reply && !weft_etcd_succeeded(reply))
		error = -ESTALE;
	else
		error = head.revision > old->revision && head.revision < INT64_MAX ? 0 : -EAGAIN;
	json_decref(reply);
	free(error ? head.records : old->records);
	if (error)
		return error;
	*old = head;
	note_versions(store);
	return 0;
}

static int etcd_store_watch(struct weft_mgt_store *base, void (*ring)(void *context), void *context)
{
	struct etcd_store *store = store_of(base);
	struct weft_mgt_key head = {};

	store->watch = weft_etcd_watch_start(
		&store->label->etcd, weft_mgt_key_of(store->label, "head", &head), ring, context);
	return store->watch ? 0 : -EINVAL;
}

static void etcd_store_announce(struct weft_mgt_store *base, const void *records, size_t size)
{
	weft_etcd_presence_set(&store_of(base)->presence, records, size);
}

static void etcd_store_interrupt(struct weft_mgt_store *base)
{
	struct etcd_store *store = store_of(base);

	weft_etcd_interrupt(store->etcd);
	if (store->watch)
		weft_etcd_watch_stop(store->watch);
}

static void etcd_store_close(struct weft_mgt_store *base)
{
	struct etcd_store *store = store_of(base);

	weft_etcd_presence_end(&store->presence, store->etcd);
	weft_etcd_close(store->etcd);
	forget_others(base);
	free(store->copy.head.records);
	free(store);
}

static void name_own_key(const struct weft_label *label, const char *start,
			 struct weft_mgt_key *key)
{
	char name[64], *end = stpcpy(name, start);

	for (int i = 0; i < WEFT_UUID_SIZE; i++)
		end += sprintf(end, "%02x", label->uuid[i]);
	weft_mgt_key_of(label, name, key);
}

struct weft_mgt_store *weft_mgt_etcd_open(const struct weft_label *label)
{
	static const struct weft_mgt_store_ops ops = {
		.read = etcd_store_read,
		.write = etcd_store_write,
		.close = etcd_store_close,
		.watch = etcd_store_watch,
		.announce = etcd_store_announce,
		.interrupt = etcd_store_interrupt,
	};
	struct weft_etcd *etcd = weft_etcd_open(&label->etcd);
	struct etcd_store *store;

	if (!etcd)
		return NULL;
	store = weft_alloc(sizeof(*store));
	store->base.ops = &ops;
	store->base.is_shared = true;
	store->label = label;
	store->etcd = etcd;
	name_own_key(label, "tickets/", &store->ticket_key);
	name_own_key(label, "servers/", &store->server_key);
	return &store->base;
}
