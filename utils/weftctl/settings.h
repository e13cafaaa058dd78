/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading and changing what the MGT keeps for a whole filesystem: pools, limits and keys. */
#ifndef WEFTCTL_SETTINGS_H
#define WEFTCTL_SETTINGS_H

#include "utils/weftctl/admin.h"
#include "utils/weftctl/rows.h"

/* This ends the usage of a command that changes them. */
#define WEFTCTL_SETTINGS_USAGE \
	"Exits with 3 if the change is saved, but a server has not confirmed it.\n" WEFTCTL_ADMIN_USAGE

/* A command holds one of these. Its functions return 0 or an exit status, and log the cause. */
struct weftctl_settings {
	struct weftctl_admin admin;
	struct weft_writer records; /* they begin with SETTINGS */

	/* Optional. It runs again if someone else has changed them meanwhile. */
	int (*edit)(struct weftctl_settings *settings);
	int (*list)(struct weftctl_settings *settings, json_t *rows);
	const struct weftctl_field *fields;
	bool concerns_only_mdt;
};

/* @records has room for WEFT_MAX_SETTINGS. */
int weftctl_settings_fetch(struct weftctl_admin *admin, struct weft_writer *records);
/* Opens the filesystem, and either lists, or edits and waits until the servers follow. */
int weftctl_settings_run(struct weftctl_settings *settings);

static inline struct weft_reader weftctl_reread(const struct weft_writer *records)
{
	return weft_reader(records->buffer, records->used);
}

static inline struct weft_settings_head *weftctl_settings_head(struct weft_writer *records)
{
	return (void *)(records->buffer + sizeof(struct weft_record));
}

/* Takes out the record that has this fixed part. Those after it move. */
void weftctl_drop_record(struct weft_writer *records, const void *fixed);
int weftctl_settings_are_full(void);
/* Of a pool or a key. Returns 0 or an exit status. */
int weftctl_check_name(const char *what, const char *name, size_t max);

#endif
