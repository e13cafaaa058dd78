// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/event.h"

#include <stdlib.h>
#include <time.h>

#include "servers/common/base.h"
#include "utils/common/output.h"
#include "utils/weftctl/rows.h"

#define SECOND_NS 1000000000

static const char *const kinds[] = {
	[WEFT_EVENT_CREATE] = "create",	    [WEFT_EVENT_MKDIR] = "mkdir",
	[WEFT_EVENT_LINK] = "link",	    [WEFT_EVENT_UNLINK] = "unlink",
	[WEFT_EVENT_RMDIR] = "rmdir",	    [WEFT_EVENT_RENAME] = "rename",
	[WEFT_EVENT_EXCHANGE] = "exchange", [WEFT_EVENT_SETATTR] = "setattr",
	[WEFT_EVENT_XATTR] = "xattr",	    [WEFT_EVENT_LAYOUT] = "layout",
	[WEFT_EVENT_DATA] = "data",	    [WEFT_EVENT_REPAIR] = "repair",
};

static const char *const text_keys[WEFT_EVENT_TEXTS] = {
	[WEFT_EVENT_NAME] = "name",
	[WEFT_EVENT_OLD_NAME] = "old_name",
	[WEFT_EVENT_JOB] = "job",
	[WEFT_EVENT_HOST] = "host",
};

bool weftctl_event_is_whole(const struct weft_event *event)
{
	size_t size = 0;

	for (int i = 0; i < WEFT_EVENT_TEXTS; i++)
		size += event->sizes[i];
	return size <= weft_record_tail_size(weft_record_of(event));
}

static json_t *json_time(uint64_t time_ns)
{
	time_t seconds = time_ns / SECOND_NS;
	char text[32];
	struct tm parts;

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &parts));
	return json_sprintf("%s.%06uZ", text, (unsigned int)(time_ns % SECOND_NS / 1000));
}

static void set_inode(json_t *row, const char *key, __le64 ino)
{
	if (ino)
		weftctl_set_count(row, key, le64_to_cpu(ino));
}

static void set_path(json_t *row, const char *key, struct weftctl_locator *locator, __le64 ino,
		     const char *name)
{
	char *path = ino ? weftctl_locate(locator, le64_to_cpu(ino), name) : NULL;

	if (path)
		weft_json_set_name(row, key, path);
	free(path);
}

void weftctl_event_print(const struct weft_event *event, int mdt, struct weftctl_locator *locator,
			 bool json)
{
	const struct weftctl_field fields[] = {
		{ "INDEX", "index", WEFTCTL_COUNT },
		{ "TIME", "time", WEFTCTL_TEXT },
		{ "KIND", "kind", WEFTCTL_TEXT },
		{ "UID", "uid", WEFTCTL_COUNT },
		{ "JOB", "job", WEFTCTL_NAME },
		{ "HOST", "host", WEFTCTL_NAME },
		{ "INODE", "inode", WEFTCTL_COUNT },
		{ "DIR", "dir", WEFTCTL_COUNT },
		{ "NAME", "name", WEFTCTL_NAME },
		{ "OLD-DIR", "old_dir", WEFTCTL_COUNT },
		{ "OLD-NAME", "old_name", WEFTCTL_NAME },
		{ "PATH", "path", WEFTCTL_NAME },
		{ "OLD-PATH", "old_path", WEFTCTL_NAME },
		{ mdt < 0 ? NULL : "MDT", "mdt", WEFTCTL_COUNT },
		{},
	};
	const char *tail = weft_record_tail(weft_record_of(event));
	char texts[WEFT_EVENT_TEXTS][UINT8_MAX + 1] = { 0 };
	const char *name = texts[WEFT_EVENT_NAME];
	uint32_t kind = le32_to_cpu(event->kind);
	json_t *row = json_object();

	weftctl_set_count(row, "index", le64_to_cpu(event->index));
	if (mdt >= 0)
		weftctl_set_count(row, "mdt", mdt);
	json_object_set_new(row, "time", json_time(le64_to_cpu(event->time_ns)));
	json_object_set_new(
		row, "kind",
		json_string(kind && kind < ARRAY_SIZE(kinds) ? kinds[kind] : "unknown"));
	if (le32_to_cpu(event->uid) != WEFT_EVENT_NO_USER)
		weftctl_set_count(row, "uid", le32_to_cpu(event->uid));
	set_inode(row, "inode", event->ino);
	set_inode(row, "dir", event->dir);
	set_inode(row, "old_dir", event->old_dir);
	for (int i = 0; i < WEFT_EVENT_TEXTS; tail += event->sizes[i++]) {
		memcpy(texts[i], tail, event->sizes[i]);
		weftctl_set_name(row, text_keys[i], texts[i], sizeof(texts[i]));
	}
	set_path(row, "path", locator, *name ? event->dir : event->ino, name);
	set_path(row, "old_path", locator, event->old_dir, texts[WEFT_EVENT_OLD_NAME]);
	if (json)
		weftctl_print_json_line(json_incref(row));
	else
		weftctl_print_line(row, fields);
	json_decref(row);
}
