// SPDX-License-Identifier: GPL-2.0-or-later
/* weft.ko's check of a server's records, and then the sums that it does with them. */
#include <weft/wire_ost.h>

#include "servers/common/base.h"
#include "tools/testing/fuzz/fuzz.h"
#include "tools/testing/shim/kernel.h"

#include "kmod/lease_state.h"
#include "kmod/reply.c"

/* Every record that a reply or a notice can bring. */
const uint16_t fuzz_goals[] = {
	WEFT_REC_SPACE,	    WEFT_REC_COMPONENT,	   WEFT_REC_MAP,
	WEFT_REC_TARGET,    WEFT_REC_SESSION_INFO, WEFT_REC_RECALL,
	WEFT_REC_INO_RANGE, WEFT_REC_STATE,	   WEFT_REC_RESULT,
	WEFT_REC_LISTING,   WEFT_REC_DIRENT,	   WEFT_REC_INODE,
	WEFT_REC_XATTR,	    WEFT_REC_LAYOUT_INFO,  WEFT_REC_ALLOWANCE,
	WEFT_REC_DATA,	    WEFT_REC_OBJECT_INFO,  WEFT_REC_VISIBLE,
	WEFT_REC_GRANT,	    WEFT_REC_SET_LOCK,	   0,
};

static void locate(const void *layout, size_t size, u64 offset)
{
	const struct weft_component *component = weft_component_at(layout, size, offset);
	struct weft_place place;

	assert(component);
	if (!weft_layout_is_placed(layout, size, offset, offset + 1))
		return;
	place = weft_place_of(component, offset);
	fuzz_touch(&weft_stripes(component)[place.stripe], sizeof(struct weft_stripe));
	assert(place.length && place.stripe < weft_stripes_listed(component));
	assert(weft_file_offset(component, place.stripe, place.offset) == offset);
	assert(weft_object_size(component, place.stripe, offset + 1) == place.offset + 1);
	weft_file_offset(component, place.stripe, (u64)fuzz_number() << fuzz_byte() % 64);
	fuzz_reached(WEFT_REC_COMPONENT);
}

static void use_layout(const struct weft_state *state, const struct weft_state *earlier)
{
	size_t size = weft_state_layout_size(state);
	void *layout = fuzz_exact(weft_record_tail(weft_record_of(state)), size);

	weft_layout_merge(layout, size, weft_record_tail(weft_record_of(earlier)),
			  weft_state_layout_size(earlier));
	locate(layout, size, ((u64)fuzz_number() << fuzz_byte() % 64) % MAX_LFS_FILESIZE);
	locate(layout, size, le64_to_cpu(state->attr.size) % MAX_LFS_FILESIZE);
	free(layout);
}

static void use_records(struct weft_reader all)
{
	const struct weft_state *state, *earlier = NULL;
	struct weft_lease leases[WEFT_PARTS] = { 0 };
	const struct weft_recall *recall;
	const struct weft_record *record;
	struct weft_xattr_entry entry;
	struct weft_reader reader;

	for (reader = all; (record = weft_read(&reader));) {
		fuzz_touch(record, weft_record_size(record));
		if (le16_to_cpu(record->type) != WEFT_REC_COMPONENT)
			fuzz_reached(min(le16_to_cpu(record->type), FUZZ_GOALS - 1));
	}
	for (reader = all; weft_next_xattr(&reader, &entry);) {
		fuzz_touch(entry.name, entry.name_size);
		fuzz_touch(entry.value, entry.value_size);
	}
	for (reader = all; (state = weft_read_type(&reader, WEFT_REC_STATE, sizeof(*state)));) {
		for (int part = 0; part < WEFT_PARTS; part++)
			weft_lease_grant(&leases[part], le64_to_cpu(state->seq), state->mode[part]);
		if (!weft_state_brings_layout(state))
			continue;
		use_layout(state, earlier ?: state);
		earlier = state;
	}
	for (reader = all; (recall = weft_read_type(&reader, WEFT_REC_RECALL, sizeof(*recall)));) {
		if (recall->kind != WEFT_RECALL_PART)
			continue;
		weft_lease_recall(&leases[recall->part], le64_to_cpu(recall->seq), recall->keep);
		assert(weft_lease_kept(&leases[recall->part]) <= WEFT_READ);
	}
}

void fuzz_run(void)
{
	static uint64_t room[2 * WEFT_INLINE_MAX / 8];
	struct weft_writer writer = weft_writer(room, sizeof(room));
	void *records;

	for (int files = fuzz_byte() % 3; files; files--) {
		struct weft_state *state = fuzz_record(&writer, WEFT_REC_STATE);

		if (!state)
			break;
		state->attr.ino ^= cpu_to_le64(2);
		state->attr.mode ^= cpu_to_le32(S_IFREG);
		state->mode[WEFT_CONTENT] ^= WEFT_READ;
	}
	fuzz_records(&writer);
	fuzz_damage(&writer);
	records = fuzz_exact(room, writer.used);
	if (weft_records_are_sound(records, writer.used))
		use_records(weft_reader(records, writer.used));
	free(records);
}
