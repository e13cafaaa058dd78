// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/param.h>
#include <sys/stat.h>
#include <weft/layout.h>
#include <weft/wire_admin.h>
#include <weft/wire_ost.h>
#include <weft/wire_quota.h>
#include <weft/wire_replica.h>
#include <weft/wire_settings.h>

#include "servers/mdt/format.h"
#include "tools/testing/fuzz/fuzz.h"

#define KIND(type, name)                                    \
	{                                                   \
		WEFT_REC_##type, sizeof(struct weft_##name) \
	}
#define STORED(type, name)                                          \
	{                                                           \
		MDT_STORED_##type, sizeof(struct mdt_stored_##name) \
	}

#define PLACES 64

/* Inputs name the first by their place, and those from PLACES on by their type. */
static const struct kind {
	uint16_t type, size;
} kinds[] = {
	KIND(CALLER, caller),
	KIND(SPACE, space),
	KIND(COMPONENT, component),
	KIND(MAP_QUERY, map_query),
	KIND(MAP, map),
	KIND(TARGET, target_info),
	{ WEFT_REC_INTERFACE, 32 },
	KIND(SESSION, session_call),
	KIND(SESSION_INFO, session_info),
	KIND(HOLDING, holding),
	KIND(RECALL, recall),
	KIND(INO_RANGE, ino_range),
	KIND(STATE, state),
	KIND(RESULT, result),
	KIND(LOOKUP, lookup),
	KIND(WANT, want),
	KIND(LISTING, listing),
	KIND(DIRENT, dirent),
	KIND(INODE, inode_call),
	KIND(XATTR, xattr),
	KIND(LAYOUT_INFO, layout_info),
	KIND(ALLOWANCE, allowance),
	KIND(DATA, data),
	KIND(SELECTION, selection),
	KIND(CLIENT, client),
	KIND(HOLDER, holder),
	KIND(DUMP, dump),
	KIND(ENTRY, entry),
	KIND(FULL_OST, full_ost),
	KIND(EXTENT, extent),
	KIND(OBJECT_INFO, object_info),
	KIND(FENCE, fence),
	KIND(VISIBLE, visible),
	KIND(SCRUBBED, scrubbed),
	KIND(OBJECT_CURSOR, object_cursor),
	KIND(NEW_NAME, object_id),
	KIND(GRANT, grant),
	KIND(CREATE, create),
	KIND(LINK, link),
	KIND(UNLINK, link),
	KIND(RENAME, rename),
	KIND(SETATTR, setattr),
	KIND(SET_XATTR, set_xattr),
	KIND(SET_LAYOUT, set_layout),
	KIND(COMMIT, commit),
	KIND(SET_LOCK, set_lock),
	KIND(STORE, store),
	KIND(REPAIR, repair),
	STORED(SUPER, super),
	STORED(INODE, inode),
	STORED(SESSION, session),
	STORED(SLOT, slot),
	[PLACES] = KIND(CAPABILITY, capability),
	KIND(SCOPE, scope),
	KIND(SERVER, server_info),
	KIND(LOAD, load),
	KIND(SETTINGS, settings_head),
	KIND(POOL, pool),
	KIND(LIMIT, limit),
	KIND(KEY_RING, key_ring),
	KIND(KEY, key),
	KIND(QUOTA, quota),
	KIND(QUOTA_GRANT, quota_grant),
	KIND(GROWTH, growth),
	KIND(CHANGELOG, changelog),
	KIND(EVENT, event),
	KIND(SET_PROJECT, set_project),
	KIND(END_MIGRATION, end_migration),
	STORED(MIGRATION, migration),
	KIND(APPLICANT, applicant),
	KIND(REPLICAS, replicas),
	KIND(MEMBER, member),
	KIND(MOTION, motion),
	KIND(REPLICATION, replication),
	KIND(ROLE, role),
	KIND(STANDING, standing),
	KIND(BOOKMARK, bookmark),
	KIND(OBJECT_CHANGE, object_change),
	KIND(BATCH_PIECE, batch_piece),
	KIND(ERASURE, entry),
	KIND(ERASED_SPAN, erased_span),
	KIND(STRIPING, striping),
	KIND(SET_STRIPING, set_striping),
	KIND(PAUSE, pause),
	KIND(QUESTION, question),
	KIND(FACT, fact),
	KIND(DIRECTORY, directory),
	KIND(CLIMB, climb),
	KIND(PROMISE, promise),
	KIND(STEP, step),
	KIND(COPY, copy),
	KIND(USAGE, usage),
};

static size_t room_in(const struct weft_writer *writer)
{
	return writer->size - writer->used;
}

static void add_layout(struct weft_writer *writer)
{
	uint64_t start = 0;

	for (unsigned int left = 1 + fuzz_byte() % 4, id = 0; left; left--) {
		unsigned int shape = fuzz_byte(), count = 1 + shape % 4;
		size_t listed = shape & 0xc ? count * sizeof(struct weft_stripe) : 0;
		struct weft_component *component =
			weft_write(writer, WEFT_REC_COMPONENT, sizeof(*component), NULL, listed);

		if (!component)
			return;
		memset(component + 1, 0, listed);
		component->start = cpu_to_le64(start);
		start += (uint64_t)WEFT_STRIPE_UNIT << shape / 16 * 3;
		component->end = cpu_to_le64(left > 1 ? start : WEFT_EOF);
		component->stripe_size = cpu_to_le32(WEFT_STRIPE_UNIT);
		component->stripe_count = cpu_to_le16(count);
		component->id = cpu_to_le16(id++);
		component->pattern = WEFT_PATTERN_RAID0;
		component->flags = shape & 8 ? WEFT_COMPONENT_PLACED : 0;
		fuzz_scribble(component, sizeof(*component) + listed);
	}
}

static void add_filler(struct weft_writer *writer, size_t size, int byte, bool scribbled)
{
	size = MIN(size, room_in(writer));
	memset(writer->buffer + writer->used, byte, size);
	if (scribbled)
		fuzz_scribble(writer->buffer + writer->used, size);
	writer->used += size;
}

static void add_text(struct weft_writer *writer, const char *text)
{
	size_t size = MIN(strlen(text), room_in(writer));

	memcpy(writer->buffer + writer->used, text, size);
	writer->used += size;
}

static void add_tail(struct weft_writer *tail)
{
	static const char *const words[] = {
		"a", "b", "d", "f", "..", "/", "user.a", "system.posix_acl_access",
	};
	static int depth;

	for (unsigned int piece; (piece = fuzz_byte() % 8);) {
		if (piece > 4)
			add_filler(tail, -tail->used % 8, 0, false);
		if (piece <= 2) {
			add_text(tail, FUZZ_CHOICE(words));
		} else if (piece == 3) {
			tail->used += fuzz_bytes(tail->buffer + tail->used, room_in(tail));
		} else if (piece == 4) {
			add_filler(tail, fuzz_number(), 'x', false);
		} else if (piece == 5) {
			add_filler(tail, fuzz_byte() % 32 * 8, 0, true);
		} else if (piece == 6) {
			add_layout(tail);
		} else if (depth < 2) {
			depth++;
			fuzz_records(tail);
			depth--;
		}
	}
}

static void *add_record(struct weft_writer *writer, struct kind kind)
{
	char *fixed = weft_write(writer, kind.type, kind.size, NULL, 0);
	struct weft_writer tail =
		weft_writer(writer->buffer + writer->used, room_in(writer) & ~7UL);

	if (!fixed)
		return NULL;
	fuzz_scribble(fixed, kind.size);
	add_tail(&tail);
	((struct weft_record *)fixed - 1)->tail_size = cpu_to_le32(tail.used);
	add_filler(&tail, -tail.used % 8, 0, false);
	writer->used += tail.used;
	return fixed;
}

void *fuzz_record(struct weft_writer *writer, unsigned int type)
{
	const struct kind *kind = kinds;

	while (kind->type != type)
		kind++;
	return add_record(writer, *kind);
}

static struct kind kind_of(uint16_t type)
{
	for (size_t i = PLACES; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (kinds[i].type == type)
			return kinds[i];
	return (struct kind){ .type = type };
}

void fuzz_records(struct weft_writer *writer)
{
	for (unsigned int choice; (choice = fuzz_byte()) >= 0x40;) {
		struct kind kind = kinds[choice % PLACES];

		if (!kind.type)
			kind = kind_of(fuzz_number());
		if (choice >= 0xc0)
			kind.size = fuzz_byte() % 32 * 8;
		add_record(writer, kind);
	}
}

static void add_stored_inode(struct weft_writer *value, uint64_t ino)
{
	static const mode_t types[] = { S_IFDIR, S_IFREG, S_IFLNK, 0 };
	struct mdt_stored_inode *inode = fuzz_record(value, MDT_STORED_INODE);

	if (!inode)
		return;
	inode->attr.ino ^= cpu_to_le64(ino);
	inode->attr.mode ^= cpu_to_le32(FUZZ_CHOICE(types));
	inode->attr.nlink ^= cpu_to_le32(1);
}

size_t fuzz_stored(char *key, struct weft_writer *value)
{
	static const char letters[] = {
		'I', 'N', 'I', 'N', 'A', 'B', 'D', 'F', 'O', 'R', 'S', 'X'
	};
	static const char later[] = { 'C', 'E', 'M', 'Q' };
	static const char across[] = { 'P', 'T', 'U', 'V' };
	unsigned int choice = fuzz_byte();
	uint64_t numbers[2];

	memset(key, 0, 24);
	*key = choice >= 0xf0 ? later[choice % sizeof(later)] : letters[choice % sizeof(letters)];
	if (choice >= 0xe8 && choice < 0xf0)
		*key = across[choice % sizeof(across)];
	numbers[0] = htobe64(fuzz_number());
	numbers[1] = htobe64(fuzz_number());
	memcpy(key + 1, numbers, strchr("DNR", *key) ? 16 : 8);
	if (*key == MDT_KEY_INODE)
		add_stored_inode(value, be64toh(numbers[0]));
	else if (*key == MDT_KEY_NAME)
		fuzz_record(value, WEFT_REC_DIRENT);
	else if (*key == MDT_KEY_CHANGELOG)
		fuzz_record(value, WEFT_REC_CHANGELOG);
	else if (*key == MDT_KEY_MIGRATION)
		fuzz_record(value, MDT_STORED_MIGRATION);
	else if (*key == MDT_KEY_QUOTA)
		fuzz_record(value, WEFT_REC_QUOTA);
	else if (*key == MDT_KEY_PROMISE || *key == MDT_KEY_DECISION)
		fuzz_record(value, WEFT_REC_PROMISE);
	else if (*key == MDT_KEY_VACATED)
		fuzz_record(value, WEFT_REC_LISTING);
	if (*key == MDT_KEY_PROMISE)
		fuzz_record(value, WEFT_REC_STEP);
	fuzz_records(value);
	fuzz_damage(value);
	return strchr("DNR", *key) ? 17 : 9;
}

void fuzz_entries(struct weft_writer *writer)
{
	while (fuzz_byte() >= 0x40) {
		uint64_t tail[256];
		struct weft_writer value = weft_writer(tail + 3, sizeof(tail) - 24);
		size_t key_size = fuzz_stored((char *)tail, &value);
		struct weft_entry *entry;

		memmove(tail + WEFT_ALIGN(key_size) / 8, value.buffer, value.used);
		entry = weft_write(writer, WEFT_REC_ENTRY, sizeof(*entry), tail,
				   WEFT_ALIGN(key_size) + value.used);
		if (entry)
			*entry = (struct weft_entry){ cpu_to_le32(*(char *)tail == MDT_KEY_BYTES),
						      cpu_to_le32(key_size) };
	}
}

void fuzz_damage(struct weft_writer *writer)
{
	unsigned int how = fuzz_byte();

	if (how == 0xff)
		writer->used = fuzz_number() % (writer->used + 1);
	else if (how == 0xfe)
		writer->used += fuzz_bytes(writer->buffer + writer->used, room_in(writer));
	else if (how == 0xfd)
		fuzz_scribble(writer->buffer, writer->used);
}
