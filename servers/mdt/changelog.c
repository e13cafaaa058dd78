// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/changelog.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/mdt/names.h"

#define CHUNK_SIZE (16 << 10) /* of the events under one key */
#define TRIMS_PER_WRITE 1024 /* keys, so that lowering the limit stalls nobody */

struct note {
	struct weft_event event;
	struct mdt_bytes texts[WEFT_EVENT_TEXTS];
};

static void add_to(__le64 *number, int64_t amount)
{
	*number = cpu_to_le64(le64_to_cpu(*number) + amount);
}

/* A consumer whose position lies before this gap is told that it has missed something. */
static void leave_gap(struct mdt *mdt)
{
	add_to(&mdt->changelog.next, 1);
	mdt->changelog.first = mdt->changelog.next;
	mdt->changelog_dirty = true;
}

int mdt_changelog_load(struct mdt *mdt)
{
	const struct weft_changelog *stored;
	struct mdt_bytes value;
	int error = mdt_store_get(mdt->store, MDT_KEY(CHANGELOG, 0, 0), &value);

	if (error)
		return error == -ENOENT ? 0 : error;
	stored = weft_find(value.data, value.size, WEFT_REC_CHANGELOG, sizeof(*stored));
	if (stored)
		mdt->changelog = *stored;
	free(value.data);
	if (!stored)
		return mdt_store_damaged(mdt->store, MDT_KEY(CHANGELOG, 0, 0));
	if (!(le64_to_cpu(mdt->super.optional_features) & MDT_OPTIONAL_CHANGELOG))
		leave_gap(mdt);
	mdt->super.optional_features |= cpu_to_le64(MDT_OPTIONAL_CHANGELOG);
	mdt->super_dirty = true;
	return 0;
}

static void put_chunk(struct mdt *mdt)
{
	if (!mdt->events.used)
		return;
	mdt_store_put(mdt->store, MDT_KEY(EVENTS, le64_to_cpu(mdt->changelog.next) - 1, 0),
		      mdt->events.buffer, mdt->events.used);
	add_to(&mdt->changelog.bytes, mdt->events.used);
	mdt->events.used = 0;
	mdt->changelog_dirty = true;
}

/* It takes a little more than it must, so that most writes need no scan. */
static void trim(struct mdt *mdt)
{
	struct weft_changelog *log = &mdt->changelog;
	uint64_t goal = le64_to_cpu(log->max_bytes) - le64_to_cpu(log->max_bytes) / 16;
	struct mdt_scan *scan = mdt_scan_begin(mdt->store, MDT_KEY(EVENTS, mdt->events_trimmed, 0),
					       MDT_KEY(EVENTS, UINT64_MAX, 0));
	struct mdt_bytes value;
	struct mdt_key key;

	for (int i = 0; i < TRIMS_PER_WRITE && le64_to_cpu(log->bytes) > goal &&
			mdt_scan_next(scan, &key, &value);
	     i++) {
		mdt_store_delete(mdt->store, key);
		add_to(&log->bytes, -MIN(value.size, le64_to_cpu(log->bytes)));
		mdt->events_trimmed = key.major + 1;
		log->first = cpu_to_le64(MAX(le64_to_cpu(log->first), key.major + 1));
		mdt->changelog_dirty = true;
	}
	mdt_scan_end(scan);
}

void mdt_changelog_store(struct mdt *mdt)
{
	put_chunk(mdt);
	if (le64_to_cpu(mdt->changelog.bytes) > le64_to_cpu(mdt->changelog.max_bytes))
		trim(mdt);
	if (mdt->changelog_dirty)
		mdt_store_put_record(mdt->store, MDT_KEY(CHANGELOG, 0, 0), WEFT_REC_CHANGELOG,
				     &mdt->changelog, sizeof(mdt->changelog),
				     (struct mdt_bytes){ 0 });
	mdt->changelog_dirty = false;
}

static void append(struct mdt *mdt, const struct mdt_session *session, struct note *note)
{
	struct weft_event *event;
	size_t size = 0;
	char *tail;

	note->texts[WEFT_EVENT_HOST] = session->host;
	for (int i = 0; i < WEFT_EVENT_TEXTS; i++) {
		note->event.sizes[i] = MIN(note->texts[i].size, UINT8_MAX);
		size += note->event.sizes[i];
	}
	if (!mdt->events.buffer)
		mdt->events = weft_writer(weft_alloc(CHUNK_SIZE), CHUNK_SIZE);
	if (WEFT_RECORD_SIZE(sizeof(*event), size) > CHUNK_SIZE - mdt->events.used)
		put_chunk(mdt);
	event = weft_write(&mdt->events, WEFT_REC_EVENT, sizeof(*event), NULL, size);
	*event = note->event;
	event->index = mdt->changelog.next;
	event->time_ns = cpu_to_le64(weft_clock_ns(CLOCK_REALTIME));
	add_to(&mdt->changelog.next, 1);
	tail = (char *)(event + 1);
	for (int i = 0; i < WEFT_EVENT_TEXTS; i++)
		if (event->sizes[i])
			tail = mempcpy(tail, note->texts[i].data, event->sizes[i]);
}

static enum weft_event_kind describe_create(struct note *note, const struct weft_create *create)
{
	note->event.dir = create->dir;
	note->texts[WEFT_EVENT_NAME] =
		(struct mdt_bytes){ mdt_tail(create).data, le16_to_cpu(create->name_size) };
	return S_ISDIR(le32_to_cpu(create->mode)) ? WEFT_EVENT_MKDIR : WEFT_EVENT_CREATE;
}

static enum weft_event_kind describe_link(struct note *note, const struct weft_link *link,
					  bool adds)
{
	note->event.dir = link->dir;
	note->texts[WEFT_EVENT_NAME] = mdt_tail(link);
	if (adds)
		return WEFT_EVENT_LINK;
	return le32_to_cpu(link->flags) & WEFT_UNLINK_DIR ? WEFT_EVENT_RMDIR : WEFT_EVENT_UNLINK;
}

static enum weft_event_kind describe_rename(struct note *note, const struct weft_rename *rename)
{
	note->event.dir = rename->new_dir;
	note->event.old_dir = rename->old_dir;
	mdt_rename_names(rename, &note->texts[WEFT_EVENT_OLD_NAME], &note->texts[WEFT_EVENT_NAME]);
	return le32_to_cpu(rename->flags) & WEFT_RENAME_EXCHANGE ? WEFT_EVENT_EXCHANGE :
								   WEFT_EVENT_RENAME;
}

static enum weft_event_kind kind_for_times(__le32 flags)
{
	if (le32_to_cpu(flags) & WEFT_COMMIT_MTIME)
		return WEFT_EVENT_DATA;
	return le32_to_cpu(flags) & WEFT_COMMIT_CTIME ? WEFT_EVENT_SETATTR : 0;
}

/* Returns zero for a change that is no event. */
static enum weft_event_kind describe(struct note *note, const struct weft_record *change)
{
	const void *fixed = change + 1;

	switch (le16_to_cpu(change->type)) {
	case WEFT_REC_CREATE:
		return describe_create(note, fixed);
	case WEFT_REC_LINK:
	case WEFT_REC_UNLINK:
		return describe_link(note, fixed, le16_to_cpu(change->type) == WEFT_REC_LINK);
	case WEFT_REC_RENAME:
		return describe_rename(note, fixed);
	case WEFT_REC_SETATTR:
	case WEFT_REC_SET_PROJECT:
		return WEFT_EVENT_SETATTR;
	case WEFT_REC_SET_XATTR:
		return WEFT_EVENT_XATTR;
	case WEFT_REC_SET_LAYOUT:
	case WEFT_REC_SET_STRIPING:
	case WEFT_REC_END_MIGRATION:
		return WEFT_EVENT_LAYOUT;
	case WEFT_REC_COMMIT:
		return kind_for_times(((const struct weft_commit *)fixed)->flags);
	case WEFT_REC_STORE:
		return kind_for_times(((const struct weft_store *)fixed)->flags);
	case WEFT_REC_REPAIR:
		note->event.ino = ((const struct weft_repair *)fixed)->ino;
		return WEFT_EVENT_REPAIR;
	default:
		return 0;
	}
}

void mdt_changelog_note(struct mdt *mdt, const struct mdt_session *session,
			const struct weft_caller *caller, const struct weft_record *change,
			uint64_t ino)
{
	struct note note = { .event = { .ino = cpu_to_le64(ino), .uid = caller->uid } };
	char job[WEFT_JOB_MAX];

	if (!mdt->changelog.max_bytes)
		return;
	weft_caller_job(caller, (uint8_t *)job);
	note.texts[WEFT_EVENT_JOB] = (struct mdt_bytes){ job, strnlen(job, sizeof(job)) };
	note.event.kind = cpu_to_le32(describe(&note, change));
	if (note.event.kind)
		append(mdt, session, &note);
}

void mdt_changelog_note_data(struct mdt *mdt, const struct mdt_session *session, uint64_t ino)
{
	struct note note = { .event = { .ino = cpu_to_le64(ino),
					.uid = cpu_to_le32(WEFT_EVENT_NO_USER),
					.kind = cpu_to_le32(WEFT_EVENT_DATA) } };

	if (mdt->changelog.max_bytes)
		append(mdt, session, &note);
}

int mdt_changelog_set_limit(struct mdt *mdt, __le64 max_bytes)
{
	if (max_bytes && le64_to_cpu(max_bytes) < WEFT_CHANGELOG_MIN)
		return -EINVAL;
	if (!max_bytes != !mdt->changelog.max_bytes)
		leave_gap(mdt);
	mdt->changelog.max_bytes = max_bytes;
	mdt->changelog_dirty = true;
	mdt->super.optional_features |= cpu_to_le64(MDT_OPTIONAL_CHANGELOG);
	mdt->super_dirty = true;
	return 0;
}

/* Whole chunks, so the first may begin before @first. */
static int read_events(struct mdt *mdt, struct mdt_request *request, uint64_t first)
{
	struct mdt_scan *scan = mdt_scan_begin(mdt->store, MDT_KEY(EVENTS, first, 0),
					       MDT_KEY(EVENTS, UINT64_MAX, 0));
	struct mdt_bytes value;
	struct mdt_key key;
	bool fits = true;

	while (fits && mdt_scan_next(scan, &key, &value)) {
		fits = value.size <= request->call.bulk_room - request->bulk_used;
		if (fits && value.size) {
			memcpy((char *)request->call.bulk + request->bulk_used, value.data,
			       value.size);
			request->bulk_used += value.size;
		}
	}
	return mdt_scan_end(scan) ?: fits || request->bulk_used ? 0 : -EMSGSIZE;
}

int mdt_serve_changelog(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_changelog *asked =
		mdt_request_find(request, WEFT_REC_CHANGELOG, sizeof(*asked));
	int error;

	if (!asked)
		return MDT_MALFORMED;
	if (le32_to_cpu(asked->flags) & ~WEFT_CHANGELOG_SET)
		return -EOPNOTSUPP;
	if (asked->flags)
		error = mdt_changelog_set_limit(mdt, asked->max_bytes);
	else
		error = read_events(
			mdt, request,
			MAX(le64_to_cpu(asked->first), le64_to_cpu(mdt->changelog.first)));
	memcpy(mdt_reply_add(request, WEFT_REC_CHANGELOG, sizeof(*asked)), &mdt->changelog,
	       sizeof(*asked));
	mdt_saw(mdt, mdt->written);
	return error;
}
