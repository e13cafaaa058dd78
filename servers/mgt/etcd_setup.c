// SPDX-License-Identifier: GPL-2.0-or-later
/* Any transaction here may be sent twice, so each is harmless then, and a read says who won. */
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/mgt/etcd_keys.h"
#include "servers/mgt/etcd_setup.h"
#include "servers/mgt/replicas.h"
#include "servers/mgt/store.h"

/* By default etcd takes 128 operations and 1.5 MiB in a transaction. */
#define BATCH_ENTRIES 100
#define BATCH_BYTES (512 << 10)

struct setup {
	struct weft_label label;
	struct weft_etcd *etcd;
	struct weft_mgt_key start; /* of the keys, for messages */
	struct weft_mgt_head found; /* by the last look */
	struct weft_mgt_head own;
};

static int begin(struct setup *setup)
{
	weft_mgt_key_of(&setup->label, "", &setup->start);
	setup->etcd = weft_etcd_open(&setup->label.etcd);
	return setup->etcd ? 0 : -EINVAL;
}

static void end(struct setup *setup)
{
	if (setup->etcd)
		weft_etcd_close(setup->etcd);
	free(setup->found.records);
	free(setup->own.records);
}

static int refuse(const struct setup *setup, const char *fault)
{
	return weft_fail(-EEXIST, "etcd, under %s %s", setup->start.text, fault);
}

static json_t *send_txn(struct setup *setup, json_t *txn)
{
	json_t *reply = weft_etcd_insist(setup->etcd, "kv/txn", txn);

	if (!reply)
		weft_log("no member of etcd serves the request");
	return reply;
}

/* Whether its conditions held is left for a read to find. */
static int attempt(struct setup *setup, json_t *txn)
{
	json_t *reply = send_txn(setup, txn);
	int error = reply ? 0 : -EIO;

	json_decref(reply);
	return error;
}

static int look(struct setup *setup)
{
	json_t *txn = weft_etcd_txn(), *reply;
	const char *fault;

	weft_etcd_get(txn, weft_mgt_span(&setup->label, "head"));
	reply = send_txn(setup, txn);
	if (!reply)
		return -EIO;
	free(setup->found.records);
	fault = weft_mgt_head_read(&setup->found, weft_etcd_found(reply, 0));
	json_decref(reply);
	return fault ? refuse(setup, fault) : 0;
}

static bool found_arriving(const struct setup *setup)
{
	return setup->found.revision && le32_to_cpu(setup->found.state->flags) & WEFT_MGT_ARRIVING;
}

static bool found_own(const struct setup *setup)
{
	return setup->found.revision && setup->found.state->birth == setup->own.state->birth;
}

/* Reads all of the map, as an MGS would. */
static int inspect(struct setup *setup, bool *has_mdt)
{
	struct weft_mgt_copy copy = {};
	struct weft_mgt_map map;
	int error;

	weft_mgt_map_init(&map);
	do {
		json_t *reply = send_txn(setup, weft_mgt_page_request(&setup->label, &copy, &map));
		const char *fault =
			reply ? weft_mgt_page_take(&setup->label, &copy, &map, reply) : NULL;

		error = fault ? refuse(setup, fault) : reply ? 0 : -EIO;
		json_decref(reply);
	} while (!error && copy.has_more);
	if (has_mdt)
		*has_mdt = weft_mgt_map_find(&map, WEFT_TARGET(WEFT_MDT, 0));
	weft_mgt_map_destroy(&map);
	free(copy.head.records);
	return error;
}

static void make_head(struct setup *setup, const struct weft_mgt_map *map, uint32_t flags)
{
	struct weft_mgt_head *head = &setup->own;
	size_t size =
		WEFT_RECORD_SIZE(sizeof(*head->map), 0) + WEFT_RECORD_SIZE(sizeof(*head->state), 0);
	struct weft_writer writer = weft_writer(weft_alloc(size), size);
	const struct weft_mgt_entry *entry;

	head->records = writer.buffer;
	head->size = size;
	head->map = weft_write(&writer, WEFT_REC_MAP, sizeof(*head->map), NULL, 0);
	head->state = weft_write(&writer, WEFT_MGT_REC_STATE, sizeof(*head->state), NULL, 0);
	*head->map = map->head;
	weft_random(&head->state->birth, sizeof(head->state->birth));
	head->state->settings_version = cpu_to_le64(weft_mgt_settings_version(map));
	head->state->nr_targets = cpu_to_le32(map->by_target.count);
	head->state->flags = cpu_to_le32(flags);
	TAILQ_FOREACH(entry, &map->entries, link)
		if (weft_mgt_replicas_in(entry->records, entry->size))
			head->state->required_features = cpu_to_le64(WEFT_MGT_ETCD_REPLICAS);
}

static void put_head(struct setup *setup, json_t *txn)
{
	weft_etcd_put(txn, weft_mgt_span(&setup->label, "head"), setup->own.records,
		      setup->own.size);
}

/* Puts the head where the filesystem has no key at all. */
static int claim(struct setup *setup)
{
	json_t *txn = weft_etcd_txn();
	int error;

	weft_etcd_if_revision(txn, weft_mgt_spans(&setup->label, ""), 0);
	put_head(setup, txn);
	error = attempt(setup, txn) ?: look(setup);
	if (!error && !setup->found.revision)
		return refuse(setup, "it has keys, but no map; they are left as they are");
	return error;
}

static int join(struct setup *setup)
{
	bool has_mdt;
	int error;

	if (found_arriving(setup))
		return refuse(setup, "a move has not ended: run weftctl move-mgt again");
	memcpy(setup->label.fs_uuid, setup->found.map->uuid, WEFT_UUID_SIZE);
	error = inspect(setup, &has_mdt);
	if (!error && has_mdt && weft_label_has(&setup->label, WEFT_MDT))
		return refuse(setup,
			      "the filesystem has its MDT: for another MGS, leave out --mdt");
	return error ?: 1;
}

int weft_mgt_etcd_join(struct weft_label *label)
{
	struct setup setup = { .label = *label };
	struct weft_mgt_map map;
	int result;

	weft_mgt_map_init(&map);
	weft_mgt_new_head(&map.head, label->fs_uuid);
	make_head(&setup, &map, 0);
	weft_mgt_map_destroy(&map);
	result = begin(&setup) ?: claim(&setup);
	if (!result && !found_own(&setup))
		result = join(&setup);
	*label = setup.label;
	end(&setup);
	return result;
}

/* What an earlier try left is no map, and may be older than the directory's. */
static int claim_again(struct setup *setup)
{
	json_t *txn = weft_etcd_txn();

	weft_etcd_if_revision(txn, weft_mgt_span(&setup->label, "head"), setup->found.revision);
	weft_etcd_delete(txn, weft_mgt_span(&setup->label, "settings"));
	weft_etcd_delete(txn, weft_mgt_spans(&setup->label, "entries/"));
	put_head(setup, txn);
	return attempt(setup, txn) ?: look(setup);
}

static json_t *txn_while_own(struct setup *setup)
{
	json_t *txn = weft_etcd_txn();

	weft_etcd_if_value(txn, weft_mgt_span(&setup->label, "head"), setup->own.records,
			   setup->own.size);
	return txn;
}

static int copy_parts(struct setup *setup, const struct weft_mgt_map *map)
{
	const struct weft_mgt_entry *entry = TAILQ_FIRST(&map->entries);
	json_t *txn = txn_while_own(setup);
	int error;

	weft_etcd_put(txn, weft_mgt_span(&setup->label, "settings"), map->settings,
		      map->settings_size);
	error = attempt(setup, txn);
	while (!error && entry) {
		size_t count = 0, bytes = 0;

		txn = txn_while_own(setup);
		while (entry && count++ < BATCH_ENTRIES && bytes < BATCH_BYTES) {
			uint64_t version = le64_to_cpu(weft_mgt_info(entry)->version);

			weft_etcd_put(txn, weft_mgt_entry_span(&setup->label, version),
				      entry->records, entry->size);
			bytes += entry->size;
			entry = TAILQ_NEXT(entry, link);
		}
		error = attempt(setup, txn);
	}
	return error;
}

/* Leaves a whole copy in etcd, which no MGS will serve yet. */
static int stage(struct setup *setup, const struct weft_mgt_map *map)
{
	int error;

	make_head(setup, map, WEFT_MGT_ARRIVING);
	error = claim(setup);
	if (error)
		return error;
	if (!found_own(setup) && found_arriving(setup) &&
	    !memcmp(setup->found.map->uuid, map->head.uuid, WEFT_UUID_SIZE))
		error = claim_again(setup);
	if (!error && !found_own(setup))
		return refuse(setup, "it has a map already, which is left as it is");
	return error ?: copy_parts(setup, map) ?: inspect(setup, NULL);
}

static int seal(struct setup *setup)
{
	json_t *txn = txn_while_own(setup);
	int error;

	setup->own.state->flags = 0;
	put_head(setup, txn);
	error = attempt(setup, txn) ?: look(setup);
	if (!error && (!found_own(setup) || found_arriving(setup)))
		return refuse(setup, "another move has got in the way");
	return error;
}

/* The label changes between the two steps, so at no time can both maps be served. */
static int transfer(struct setup *setup, const char *directory, const char *path)
{
	struct weft_mgt_store *store = weft_mgt_rocksdb_open(path, &setup->label, true);
	struct weft_mgt_map map;
	int error;

	if (!store)
		return -EIO;
	weft_mgt_map_init(&map);
	error = store->ops->read(store, &map) ?: stage(setup, &map);
	error = error ?: weft_label_set_etcd(directory, &setup->label.etcd) ?: seal(setup);
	weft_mgt_map_destroy(&map);
	store->ops->close(store);
	return error;
}

/* For a label that names etcd already, at @old. */
static int resume(struct setup *setup, const struct weft_etcd_place *old, const char *directory,
		  const char *path)
{
	const struct weft_etcd_place *place = &setup->label.etcd;
	bool is_same = !strcmp(old->urls, place->urls) && !strcmp(old->prefix, place->prefix);
	int error = look(setup);

	if (error)
		return error;
	/* Only the place that the label names can tell that the map never went live. */
	if (weft_mgt_rocksdb_exists(path) &&
	    (found_arriving(setup) || (!setup->found.revision && is_same)))
		return transfer(setup, directory, path);
	if (found_arriving(setup))
		return refuse(setup, "the move of another directory has not ended");
	return inspect(setup, NULL) ?: weft_label_set_etcd(directory, place);
}

int weft_mgt_etcd_move(const char *directory, const struct weft_etcd_place *place)
{
	struct setup setup = {};
	int error = weft_label_read(directory, &setup.label);
	struct weft_etcd_place old = setup.label.etcd;
	char *path;

	if (error)
		return error;
	if (!weft_label_has(&setup.label, WEFT_MGT))
		return weft_fail(-EINVAL, "%s has no MGT", directory);
	path = weft_path(directory, weft_mgt_ops.subdirectory);
	setup.label.etcd = *place;
	error = begin(&setup);
	if (!error)
		error = *old.urls ? resume(&setup, &old, directory, path) :
				    transfer(&setup, directory, path);
	error = error ?: weft_mgt_rocksdb_remove(path);
	end(&setup);
	free(path);
	return error;
}
