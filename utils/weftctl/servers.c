// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/servers.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "utils/weftctl/probe.h"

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

static int send_to(struct weftctl_admin *admin, const struct weft_map_member *follower)
{
	admin->request.body_size = admin->body.used;
	return weftctl_probe_call(admin->node, follower->addrs, follower->nr_addrs, &admin->request,
				  MIN(admin->timeout_ms, WEFTCTL_SURVEY_MS));
}

int weftctl_server_ask(struct weftctl_admin *admin, struct weftctl_server *server)
{
	int64_t before = wall_clock_ms(), after, there;
	const struct weft_server_info *info;

	weftctl_begin(admin, server->target->entry.target, WEFT_OP_GET_SERVER, 0, 0, NULL, 0);
	server->error = server->follower ? send_to(admin, server->follower) : weftctl_try(admin);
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

static const struct wnet_addr *addrs_of(const struct weftctl_server *server)
{
	return server->follower ? server->follower->addrs : server->target->entry.addrs;
}

static struct weftctl_server *server_at(struct weftctl_servers *servers,
					const struct wnet_addr addrs[WNET_MAX_ADDRS])
{
	for (size_t i = 0; i < servers->count; i++)
		if (!memcmp(addrs_of(&servers->items[i]), addrs, WNET_MAX_ADDRS * sizeof(*addrs)))
			return &servers->items[i];
	return weftctl_append(&servers->items, &servers->count);
}

static void list_primaries(const struct weftctl_admin *admin, struct weftctl_servers *servers)
{
	*servers = (struct weftctl_servers){ 0 };
	for (size_t i = 0; i < admin->survey.nr_targets; i++) {
		const struct weftctl_target *target = &admin->survey.targets[i];
		struct weftctl_server *server = server_at(servers, target->entry.addrs);

		if (!server->target || (server->target->error && !target->error))
			server->target = target;
		server->has_mdt |= WEFT_TARGET_KIND(target->entry.target) == WEFT_MDT;
	}
}

static void add_followers(const struct weftctl_target *target, struct weftctl_servers *servers)
{
	for (unsigned int i = 0; i < target->entry.members.count; i++) {
		const struct weft_map_member *member = &target->entry.members.of[i];
		struct weftctl_server *server = server_at(servers, member->addrs);

		if (!server->target)
			*server = (struct weftctl_server){ .target = target, .follower = member };
	}
}

static void ask_all(struct weftctl_admin *admin, struct weftctl_servers *servers)
{
	for (size_t i = 0; i < servers->count; i++) {
		struct weftctl_server *server = &servers->items[i];
		const struct weft_map_entry *entry = &server->target->entry;
		char target[WEFT_REPLICA_NAME_SIZE], addr[WNET_ADDR_TEXT_SIZE] = "no address";

		if (server->follower)
			weft_replica_name(entry->target, server->follower->number, target);
		else
			weft_target_name(entry->target, target);
		if (server->follower ? server->follower->nr_addrs : entry->nr_addrs)
			wnet_addr_format(addrs_of(server), addr);
		snprintf(server->name, sizeof(server->name), "the server of %s at %s", target,
			 addr);
		weftctl_progress("asking the servers: %zu of %zu", i, servers->count);
		weftctl_server_ask(admin, server);
	}
	weftctl_progress_end();
}

void weftctl_servers_find(struct weftctl_admin *admin, struct weftctl_servers *servers)
{
	list_primaries(admin, servers);
	for (size_t i = 0; i < admin->survey.nr_targets; i++)
		add_followers(&admin->survey.targets[i], servers);
	ask_all(admin, servers);
}

void weftctl_servers_find_primaries(struct weftctl_admin *admin, struct weftctl_servers *servers)
{
	list_primaries(admin, servers);
	ask_all(admin, servers);
}
