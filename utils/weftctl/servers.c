// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/servers.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "servers/common/base.h"

static int64_t wall_clock_ms(void)
{
	return weft_clock_ns(CLOCK_REALTIME) / 1000000;
}

static void take_version(struct weftctl_server *server, const struct weft_record *record)
{
	size_t size = MIN(weft_record_tail_size(record), sizeof(server->version) - 1);
	const unsigned char *text = weft_record_tail(record);

	for (size_t i = 0; i < size; i++)
		server->version[i] = text[i] < 0x7f && isprint(text[i]) ? text[i] : '?';
	server->version[size] = 0;
}

int weftctl_server_ask(struct weftctl_admin *admin, struct weftctl_server *server)
{
	int64_t before = wall_clock_ms(), after, there;
	const struct weft_server_info *info;

	weftctl_begin(admin, server->target->entry.target, WEFT_OP_GET_SERVER, 0, 0, NULL, 0);
	server->error = weftctl_try(admin);
	after = wall_clock_ms();
	info = server->error ? NULL : weftctl_answer(admin, WEFT_REC_SERVER, sizeof(*info));
	if (!info) {
		server->error = server->error ?: -EPROTO;
		return server->error;
	}
	server->info = *info;
	take_version(server, weft_record_of(info));
	there = MIN(le64_to_cpu(info->time_ms), INT64_MAX);
	server->clock_ahead_ms = there > after ? there - after : MIN(there - before, 0);
	return 0;
}

static struct weftctl_server *server_of(struct weftctl_servers *servers,
					const struct weft_map_entry *entry)
{
	for (size_t i = 0; i < servers->count; i++) {
		const struct weft_map_entry *other = &servers->items[i].target->entry;

		if (!memcmp(other->addrs, entry->addrs, sizeof(entry->addrs)))
			return &servers->items[i];
	}
	return weftctl_append(&servers->items, &servers->count);
}

void weftctl_servers_find(struct weftctl_admin *admin, struct weftctl_servers *servers)
{
	*servers = (struct weftctl_servers){ 0 };
	for (size_t i = 0; i < admin->survey.nr_targets; i++) {
		const struct weftctl_target *target = &admin->survey.targets[i];
		struct weftctl_server *server = server_of(servers, &target->entry);

		if (!server->target || (server->target->error && !target->error))
			server->target = target;
		server->has_mdt |= WEFT_TARGET_KIND(target->entry.target) == WEFT_MDT;
	}
	for (size_t i = 0; i < servers->count; i++) {
		struct weftctl_server *server = &servers->items[i];
		char target[WEFT_TARGET_NAME_SIZE], addr[WNET_ADDR_TEXT_SIZE] = "no address";

		weft_target_name(server->target->entry.target, target);
		if (server->target->entry.nr_addrs)
			wnet_addr_format(server->target->entry.addrs, addr);
		snprintf(server->name, sizeof(server->name), "the server of %s at %s", target,
			 addr);
		weftctl_progress("asking the servers: %zu of %zu", i, servers->count);
		weftctl_server_ask(admin, server);
	}
	weftctl_progress_end();
}
