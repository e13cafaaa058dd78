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
};

static int fail_as_garbled(void)
{
	return weft_fail(-EPROTO, "a server's answer makes no sense");
}

static int ask_dump(struct weftctl_admin *admin, uint32_t target, struct weft_dump place,
		    const char *key, size_t size)
{
	memcpy(weftctl_begin(admin, target, WEFT_OP_DUMP, WEFT_REC_DUMP, sizeof(place), key, size),
	       &place, sizeof(place));
	return le32_to_cpu(place.flags) & WEFT_DUMP_CLOSE ? weftctl_try(admin) :
							    weftctl_call(admin);
}

static int walk_from(struct weftctl_admin *admin, uint32_t target, const char *first, size_t size,
		     uint32_t flags, int (*visit)(void *context, struct weft_reader entries),
		     void *context)
{
	struct weft_dump place = { .flags = cpu_to_le32(flags) };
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
	if (place.snapshot)
		ask_dump(admin, target,
			 (struct weft_dump){ place.snapshot, 0, cpu_to_le32(WEFT_DUMP_CLOSE) },
			 NULL, 0);
	return MIN(status, 0);
}

int weftctl_walk_entries(struct weftctl_admin *admin, uint32_t target, const char *first,
			 uint32_t flags, int (*visit)(void *context, struct weft_reader entries),
			 void *context)
{
	return walk_from(admin, target, first, strlen(first), flags, visit, context);
}

static int take_file(const struct file_walk *walk, const struct mdt_key *key,
		     const struct weft_pair *pair)
{
	struct weftctl_file file = { .ino = key->major, .is_copy = key->kind == MDT_KEY_MIGRATION };
	const struct mdt_stored_inode *inode =
		weft_find(pair->value, pair->value_size, MDT_STORED_INODE, sizeof(*inode));
	const void *stored = inode;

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
	return walk->visit(walk->context, &file);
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
	struct file_walk walk = { visit, context };
	char key[1 + sizeof(first)] = { MDT_KEY_INODE };

	first = htobe64(first);
	memcpy(key + 1, &first, sizeof(first));
	return walk_from(admin, WEFTCTL_MDT, key, sizeof(key), WEFT_DUMP_KEYS_ONLY, take_files,
			 &walk);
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
