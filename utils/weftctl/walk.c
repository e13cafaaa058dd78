// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/mdt/inode.h"

struct file_walk {
	int (*visit)(void *context, const struct weftctl_file *file);
	void *context;
	bool has_ended; /* by its visitor */
};

static int fail_as_garbled(void)
{
	return weft_fail(-EPROTO, "a server's answer makes no sense");
}

static int ask_dump(struct weftctl_admin *admin, uint32_t target, struct weft_dump place,
		    const char *key, size_t size)
{
	if (admin->nr_mdts > 1 && WEFT_TARGET_KIND(target) == WEFT_MDT)
		place.flags |= cpu_to_le32(WEFT_DUMP_KNOWS_MDTS);
	memcpy(weftctl_begin(admin, target, WEFT_OP_DUMP, WEFT_REC_DUMP, sizeof(place), key, size),
	       &place, sizeof(place));
	return le32_to_cpu(place.flags) & WEFT_DUMP_CLOSE ? weftctl_try(admin) :
							    weftctl_call(admin);
}

int weftctl_snapshot_touch(struct weftctl_admin *admin, uint32_t target, __le64 *id)
{
	static const char above_all[] = "\xff";
	int error = ask_dump(admin, target, (struct weft_dump){ .snapshot = *id }, above_all, 1);
	const struct weft_dump *answer =
		error ? NULL : weftctl_answer(admin, WEFT_REC_DUMP, sizeof(*answer));

	if (!answer)
		return error ?: fail_as_garbled();
	*id = answer->snapshot;
	return 0;
}

void weftctl_snapshot_drop(struct weftctl_admin *admin, uint32_t target, __le64 id)
{
	if (id)
		ask_dump(admin, target, (struct weft_dump){ id, 0, cpu_to_le32(WEFT_DUMP_CLOSE) },
			 NULL, 0);
}

/* Without an @id, it takes a snapshot of its own. */
static int walk_from(struct weftctl_admin *admin, uint32_t target, __le64 id, const char *first,
		     size_t size, uint32_t flags, weftctl_entries_fn visit, void *context)
{
	struct weft_dump place = { .snapshot = id, .flags = cpu_to_le32(flags) };
	char key[WEFT_DUMP_KEY_MAX];
	int status;

	memcpy(key, first, size);
	while (!(status = ask_dump(admin, target, place, key, size))) {
		const struct weft_dump *next = weftctl_answer(admin, WEFT_REC_DUMP, sizeof(*next));

		if (!next || weft_record_tail_size(weft_record_of(next)) > sizeof(key))
			return fail_as_garbled();
		size = weft_record_tail_size(weft_record_of(next));
		memcpy(key, weft_record_tail(weft_record_of(next)), size);
		place.snapshot = next->snapshot;
		place.family = next->family;
		status = visit(context, weftctl_bulk(admin));
		if (status || le32_to_cpu(next->flags) & WEFT_DUMP_END)
			break;
	}
	if (!id)
		weftctl_snapshot_drop(admin, target, place.snapshot);
	return MIN(status, 0);
}

int weftctl_walk_snapshot(struct weftctl_admin *admin, uint32_t target, __le64 id,
			  const char *first, uint32_t flags, weftctl_entries_fn visit,
			  void *context)
{
	return walk_from(admin, target, id, first, strlen(first), flags, visit, context);
}

int weftctl_walk_entries(struct weftctl_admin *admin, uint32_t target, const char *first,
			 uint32_t flags, weftctl_entries_fn visit, void *context)
{
	return weftctl_walk_snapshot(admin, target, 0, first, flags, visit, context);
}

static int take_file(struct file_walk *walk, const struct mdt_key *key,
		     const struct weft_pair *pair)
{
	struct weftctl_file file = { .ino = key->major, .is_copy = key->kind == MDT_KEY_MIGRATION };
	const struct mdt_stored_inode *inode =
		weft_find(pair->value, pair->value_size, MDT_STORED_INODE, sizeof(*inode));
	const void *stored = inode;
	int status;

	if (file.is_copy)
		stored = weft_find(pair->value, pair->value_size, MDT_STORED_MIGRATION,
				   sizeof(struct mdt_stored_migration));
	else if (inode && !S_ISREG(le32_to_cpu(inode->attr.mode)))
		return 0;
	if (!stored || weft_layout_fault(mdt_tail(stored).data, mdt_tail(stored).size))
		return weft_fail(-EUCLEAN, "inode %" PRIu64 " cannot be read; run weftctl check",
				 file.ino);
	file.layout = weft_reader(mdt_tail(stored).data, mdt_tail(stored).size);
	file.is_unlinked = inode && !inode->attr.nlink;
	status = walk->visit(walk->context, &file);
	walk->has_ended = status;
	return status;
}

static int take_files(void *context, struct weft_reader entries)
{
	struct weft_pair pair;
	struct mdt_key key;
	int status = 0, more = 0;

	while (!status && (more = weft_pair_next(&entries, &pair)) > 0) {
		if (!mdt_key_decode(pair.key, pair.key_size, &key))
			continue;
		if (key.kind == MDT_KEY_INODE || key.kind == MDT_KEY_MIGRATION)
			status = take_file(context, &key, &pair);
		else
			status = key.kind > MDT_KEY_MIGRATION;
	}
	return more < 0 ? fail_as_garbled() : status;
}

int weftctl_walk_files(struct weftctl_admin *admin, uint64_t first,
		       int (*visit)(void *context, const struct weftctl_file *file), void *context)
{
	struct file_walk walk = { visit, context, false };
	char key[1 + sizeof(first)] = { MDT_KEY_INODE };
	uint64_t number = htobe64(first);
	int error = 0;

	memcpy(key + 1, &number, sizeof(number));
	for (size_t i = 0; !error && !walk.has_ended && i < admin->nr_mdts; i++)
		if (admin->mdts[i] >= WEFT_INO_MDT(first))
			error = walk_from(admin, weftctl_mdt(admin, i), 0, key, sizeof(key),
					  WEFT_DUMP_KEYS_ONLY, take_files, &walk);
	return error;
}

int weftctl_walk_objects(struct weftctl_admin *admin, uint32_t ost,
			 int (*visit)(void *context, uint32_t ost, const struct weft_object_id *id),
			 void *context)
{
	struct weft_object_cursor cursor = { 0 };
	int status = 0;

	while (!status && !cursor.ended) {
		const struct weft_object_cursor *next;
		struct weft_object_id *ids;
		size_t count;

		memcpy(weftctl_begin(admin, ost, WEFT_OP_LIST_OBJECTS, WEFT_REC_OBJECT_CURSOR,
				     sizeof(cursor), NULL, 0),
		       &cursor, sizeof(cursor));
		status = weftctl_call(admin);
		if (status)
			break;
		next = weftctl_answer(admin, WEFT_REC_OBJECT_CURSOR, sizeof(*next));
		if (!next)
			return fail_as_garbled();
		cursor = *next;
		count = admin->request.bulk_received / sizeof(*ids);
		ids = weft_memdup(admin->bulk, count * sizeof(*ids));
		for (size_t i = 0; !status && i < count; i++)
			status = visit(context, ost, &ids[i]);
		free(ids);
	}
	return MIN(status, 0);
}

void weftctl_object_name(uint32_t ost, const struct weft_object_id *id,
			 char text[WEFTCTL_OBJECT_TEXT])
{
	snprintf(text, WEFTCTL_OBJECT_TEXT, "OST%u-%llx.%x.%x.%x", WEFT_TARGET_INDEX(ost),
		 le64_to_cpu(id->ino), le32_to_cpu(id->generation), le16_to_cpu(id->component),
		 le16_to_cpu(id->stripe));
}
