// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/settings.h"

#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/servers.h"

#define MAX_TRIES 100
#define POLL_US 20000

void weftctl_drop_record(struct weft_writer *records, const void *fixed)
{
	size_t size = weft_record_size(weft_record_of(fixed));
	size_t at = (const char *)weft_record_of(fixed) - records->buffer;

	records->used -= size;
	memmove(records->buffer + at, records->buffer + at + size, records->used - at);
	explicit_bzero(records->buffer + records->used, size);
}

int weftctl_settings_are_full(void)
{
	return weft_fail(EXIT_FAILURE, "pools, limits and keys may take %d KiB in all",
			 WEFT_MAX_SETTINGS >> 10);
}

int weftctl_check_name(const char *what, const char *name, size_t max)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

	if (*name && *name != '-' && strlen(name) <= max && !name[strspn(name, allowed)])
		return 0;
	return weft_fail(
		WEFT_EXIT_USAGE,
		"'%s': a %s's name is 1 to %zu letters, digits, _ and -, and - is not the first",
		name, what, max);
}

int weftctl_settings_fetch(struct weftctl_admin *admin, struct weft_writer *records)
{
	const char *fault;

	weftctl_begin(admin, WEFTCTL_MGT, WEFT_OP_GET_SETTINGS, WEFT_REC_MAP_QUERY,
		      sizeof(struct weft_map_query), NULL, 0);
	if (weftctl_call(admin))
		return EXIT_FAILURE;
	fault = weft_settings_fault(admin->bulk, admin->request.bulk_received);
	if (fault)
		return weft_fail(EXIT_FAILURE, "MGT: %s", fault);
	records->used = admin->request.bulk_received;
	memcpy(records->buffer, admin->bulk, records->used);
	return 0;
}

static int put(struct weftctl_admin *admin, struct weft_writer *records)
{
	struct weft_settings_head *head = weftctl_settings_head(records);

	head->version = cpu_to_le64(le64_to_cpu(head->version) + 1);
	weftctl_begin(admin, WEFTCTL_MGT, WEFT_OP_PUT_SETTINGS, 0, 0, NULL, 0);
	admin->request.flags = WNET_BULK_OUT;
	admin->request.bulk = records->buffer;
	admin->request.bulk_size = records->used;
	return weftctl_try(admin);
}

/* Returns 0, an exit status, or -ESTALE. */
static int try_change(struct weftctl_settings *settings)
{
	struct weft_writer *records = &settings->records;
	size_t old_size = records->used;
	void *old = weft_memdup(records->buffer, old_size);
	int error, status = settings->edit(settings);
	bool same = records->used == old_size && !memcmp(old, records->buffer, old_size);
	const char *fault = weft_settings_fault(records->buffer, records->used);

	free(old);
	if (status || same)
		return status;
	if (fault)
		return weft_fail(EXIT_FAILURE, "%s", fault);
	error = put(&settings->admin, records);
	if (!error || error == -ESTALE)
		return error;
	return weft_fail(EXIT_FAILURE, "MGT: %s%s", weftctl_strerror(error),
			 error == -ETIMEDOUT ? "; the change may or may not have been saved" : "");
}

static int change(struct weftctl_settings *settings)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		int status = weftctl_settings_fetch(&settings->admin, &settings->records) ?:
				     try_change(settings);

		if (status != -ESTALE)
			return status;
		usleep(arc4random_uniform(POLL_US));
	}
	return weft_fail(EXIT_FAILURE, "others keep changing the settings; try again");
}

static bool follows(struct weftctl_admin *admin, struct weftctl_server *server, uint64_t version,
		    uint64_t deadline_ms)
{
	while (!server->error && le64_to_cpu(server->info.settings) < version) {
		if (weft_now_ms() >= deadline_ms)
			return false;
		weftctl_progress("waiting for %s", server->name);
		usleep(POLL_US);
		weftctl_server_ask(admin, server);
	}
	return !server->error;
}

static int wait_for_servers(struct weftctl_settings *settings)
{
	uint64_t version = weft_settings_version(settings->records.buffer);
	uint64_t deadline_ms = weft_now_ms() + settings->admin.timeout_ms;
	struct weftctl_servers servers;
	int status = 0;

	weftctl_servers_find(&settings->admin, &servers);
	for (size_t i = 0; i < servers.count; i++) {
		struct weftctl_server *server = &servers.items[i];

		if ((settings->concerns_only_mdt && !server->has_mdt) ||
		    follows(&settings->admin, server, version, deadline_ms))
			continue;
		weftctl_progress_end();
		status = weft_fail(WEFTCTL_EXIT_PARTIAL, "saved, but %s has not confirmed it: %s",
				   server->name,
				   server->error ? weftctl_strerror(server->error) :
						   "it does not hear from the MGS; see its log");
	}
	weftctl_progress_end();
	free(servers.items);
	return status;
}

static int report(struct weftctl_settings *settings)
{
	json_t *rows = json_array();
	int status = settings->list(settings, rows);

	if (!status)
		weftctl_print_rows(rows, settings->fields, settings->admin.json);
	json_decref(rows);
	return status;
}

int weftctl_settings_run(struct weftctl_settings *settings)
{
	int status = weftctl_admin_open(&settings->admin);

	settings->records = weft_writer(weft_alloc(WEFT_MAX_SETTINGS), WEFT_MAX_SETTINGS);
	if (!status && !settings->edit)
		status = weftctl_settings_fetch(&settings->admin, &settings->records) ?:
				 report(settings);
	else if (!status)
		status = change(settings)				       ?:
				 (settings->admin.json ? report(settings) : 0) ?:
				 wait_for_servers(settings);
	free(settings->records.buffer);
	weftctl_admin_close(&settings->admin);
	return status;
}
