// SPDX-License-Identifier: GPL-2.0-or-later
/* What weftctl doctor asks of the servers. */
#include <stdlib.h>
#include <sys/resource.h>
#include <weft/version.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "utils/common/number.h"
#include "utils/weftctl/doctor.h"
#include "utils/weftctl/roles.h"
#include "utils/weftctl/servers.h"
#include "utils/weftctl/settings.h"

#define MAX_SKEW_MS 2000
#define LEAST_FILES 16384
#define LEAST_LOCKED_BYTES (1ULL << 30)

static const char *fix_for(int error)
{
	switch (error) {
	case -EKEYREJECTED:
		return "copy a key that weftctl key list shows on the MGS; see that weftd's log too";
	case -ENOENT:
		return "correct --fs or --mgs";
	case -ECONNREFUSED:
		return "start weftd there, or see its log for why it ended";
	case -WEFT_ENOTARGET:
		return "give weftd that target's directory, or wait until it has recovered";
	case -WNET_EHUNGUP:
		return "see the log of that weftd, and whether etcd has a quorum";
	case -EDESTADDRREQ:
		return "start its weftd with --listen or --advertise on an address that others reach";
	case -EPROTONOSUPPORT:
		return "install the same version of Weft everywhere";
	default:
		return "check that the host is up, its route, and that firewalls let this port through";
	}
}

/* Returns whether the MGS answers. */
static bool check_mgs(struct weftctl_doctor *doctor)
{
	struct weftctl_admin *admin = &doctor->admin;
	int error = weftctl_admin_connect(admin);
	char addrs[WEFT_ADDRS_TEXT_SIZE];

	if (!error)
		return true;
	doctor->check = error == -EKEYREJECTED ? "key" : "reachability";
	weftctl_diagnose(doctor, WEFTCTL_FAILURE, fix_for(error), "the MGS at %s: %s",
			 weft_addrs_format(admin->fs.mgs, admin->fs.nr_mgs, addrs),
			 weft_query_strerror(error));
	return false;
}

static void check_targets(struct weftctl_doctor *doctor)
{
	const struct weftctl_survey *survey = &doctor->admin.survey;
	char name[WEFT_TARGET_NAME_SIZE], addrs[WEFT_ADDRS_TEXT_SIZE];
	bool has_ost = false;

	doctor->check = "reachability";
	for (size_t i = 0; i < survey->nr_targets; i++) {
		const struct weftctl_target *target = &survey->targets[i];

		has_ost |= WEFT_TARGET_KIND(target->entry.target) == WEFT_OST;
		weft_target_name(target->entry.target, name);
		weft_addrs_format(target->entry.addrs, target->entry.nr_addrs, addrs);
		if (target->error)
			weftctl_diagnose(doctor, WEFTCTL_FAILURE, fix_for(target->error),
					 "%s at %s: %s", name, *addrs ? addrs : "no address",
					 weft_query_strerror(target->error));
	}
	if (!weftctl_find_target(&doctor->admin, WEFTCTL_MDT))
		weftctl_diagnose(doctor, WEFTCTL_FAILURE,
				 "make one with weftctl format --mdt, and give it to a weftd",
				 "no MDT has registered");
	if (!has_ost)
		weftctl_diagnose(doctor, WEFTCTL_FAILURE,
				 "make one with weftctl format --ost, and give it to a weftd",
				 "no OST has registered");
	weftctl_all_well(doctor, "all %zu targets answer", survey->nr_targets);
}

static void check_replicas(struct weftctl_doctor *doctor)
{
	struct weftctl_survey *survey = &doctor->admin.survey;
	json_t *findings = json_array();
	size_t count = 0;

	weftctl_roles_ask(&doctor->admin.fs, WEFTCTL_SURVEY_MS, survey);
	for (size_t i = 0; i < survey->nr_targets; i++) {
		count += survey->targets[i].entry.members.count;
		weftctl_roles_findings(&survey->targets[i], findings);
	}
	doctor->check = "replicas";
	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);

		weftctl_diagnose(doctor,
				 json_is_true(json_object_get(finding, "failure")) ?
					 WEFTCTL_FAILURE :
					 WEFTCTL_WARNING,
				 json_string_value(json_object_get(finding, "fix")), "%s",
				 json_string_value(json_object_get(finding, "message")));
	}
	if (count)
		weftctl_all_well(doctor,
				 "all %zu are in sync, and no two of a target share a domain",
				 count);
	json_decref(findings);
}

static void check_space(struct weftctl_doctor *doctor)
{
	static const char *const fixes[] = {
		[WEFT_MGT] = "free space on its disk",
		[WEFT_MDT] = "remove small files, or enlarge its disk",
		[WEFT_OST] =
			"remove files, add an OST, or move files with weft find --ost and weft migrate",
	};
	const struct weftctl_survey *survey = &doctor->admin.survey;

	doctor->check = "space";
	for (size_t i = 0; i < survey->nr_targets; i++) {
		const struct weftctl_target *target = &survey->targets[i];
		unsigned int kind = WEFT_TARGET_KIND(target->entry.target);
		char name[WEFT_TARGET_NAME_SIZE], size[WEFT_SIZE_TEXT];
		const char *shortage = weftctl_target_shortage(target);

		if (!shortage || kind < WEFT_MGT || kind > WEFT_OST)
			continue;
		weft_target_name(target->entry.target, name);
		weftctl_diagnose(
			doctor, weftctl_target_is_full(target) ? WEFTCTL_FAILURE : WEFTCTL_WARNING,
			fixes[kind], "%s is %s, with %s available", name, shortage,
			weft_format_size(le64_to_cpu(target->space.bytes_available), size));
	}
	weftctl_all_well(doctor, "each target that answers has a tenth of its disk or more");
}

/* The MGS comes first, and so was asked first: the others should be no older. */
static void check_version(struct weftctl_doctor *doctor, struct weftctl_server *server,
			  const struct weftctl_server *mgs)
{
	if (strcmp(server->version, WEFT_VERSION))
		weftctl_diagnose(doctor, WEFTCTL_WARNING,
				 "install the same version everywhere, and restart weftd",
				 "%s is %s, and weftctl is " WEFT_VERSION, server->name,
				 server->version);
	if (le64_to_cpu(server->info.settings) < le64_to_cpu(mgs->info.settings))
		weftctl_diagnose(
			doctor, WEFTCTL_FAILURE,
			"see its log: it must reach the MGS, with a key that is still listed",
			"%s lacks the latest pools, limits and keys", server->name);
}

static void check_clock(struct weftctl_doctor *doctor, struct weftctl_server *server,
			const struct weftctl_server *mgs)
{
	(void)mgs;
	if (llabs(server->clock_ahead_ms) > MAX_SKEW_MS)
		weftctl_diagnose(
			doctor, WEFTCTL_WARNING,
			"run NTP on all nodes; files' times and the changelog's depend on it",
			"%s is %.1f s %s this host", server->name,
			llabs(server->clock_ahead_ms) / 1000.0,
			server->clock_ahead_ms > 0 ? "ahead of" : "behind");
}

static void check_limits(struct weftctl_doctor *doctor, struct weftctl_server *server,
			 const struct weftctl_server *mgs)
{
	uint64_t files = le64_to_cpu(server->info.max_files);
	uint64_t locked = le64_to_cpu(server->info.max_locked_bytes);
	char size[WEFT_SIZE_TEXT];

	(void)mgs;
	if (files < LEAST_FILES)
		weftctl_diagnose(doctor, WEFTCTL_WARNING,
				 "start it with LimitNOFILE=1048576, or after ulimit -n 1048576",
				 "%s may open only %llu files and connections", server->name,
				 (unsigned long long)files);
	if (le32_to_cpu(server->info.flags) & WEFT_SERVER_USES_RDMA && locked < LEAST_LOCKED_BYTES)
		weftctl_diagnose(
			doctor, WEFTCTL_WARNING,
			"start it with LimitMEMLOCK=infinity, or after ulimit -l unlimited",
			"%s uses RDMA, and may lock only %s of memory", server->name,
			weft_format_size(locked, size));
}

static void check_servers(struct weftctl_doctor *doctor, struct weftctl_servers *servers)
{
	static const struct {
		const char *name;
		void (*check)(struct weftctl_doctor *doctor, struct weftctl_server *server,
			      const struct weftctl_server *mgs);
		const char *if_well;
	} checks[] = {
		{ "versions", check_version, "run " WEFT_VERSION " and have the latest settings" },
		{ "clock", check_clock, "are within 2 s of this host" },
		{ "limits", check_limits, "may open enough files, and lock enough memory" },
	};
	size_t nr_answers = 0;

	doctor->check = "versions";
	for (size_t i = 0; i < servers->count; i++) {
		const struct weftctl_server *server = &servers->items[i];

		nr_answers += !server->error;
		if (server->error && !server->target->error)
			weftctl_diagnose(doctor, WEFTCTL_WARNING,
					 fix_for(server->error == -EOPNOTSUPP ? -EPROTONOSUPPORT :
										server->error),
					 "%s: %s", server->name, weftctl_strerror(server->error));
	}
	for (size_t at = 0; nr_answers && at < ARRAY_SIZE(checks); at++) {
		doctor->check = checks[at].name;
		for (size_t i = 0; i < servers->count; i++)
			if (!servers->items[i].error)
				checks[at].check(doctor, &servers->items[i], servers->items);
		weftctl_all_well(doctor, "the servers that answer (%zu) %s", nr_answers,
				 checks[at].if_well);
	}
}

/* Neither is a fault, but each explains what users take for one. */
static void check_settings(struct weftctl_doctor *doctor)
{
	struct weft_writer records = weft_writer(weft_alloc(WEFT_MAX_SETTINGS), WEFT_MAX_SETTINGS);
	struct weft_reader limits, pools;
	const struct weft_pool *pool;
	unsigned int nr_limits = 0;

	doctor->check = "settings";
	if (weftctl_settings_fetch(&doctor->admin, &records))
		weftctl_diagnose(doctor, WEFTCTL_FAILURE, "see the log of the MGS",
				 "they cannot be read");
	limits = weftctl_reread(&records);
	pools = limits;
	while (weft_next_limit(&limits))
		nr_limits++;
	if (nr_limits)
		weftctl_diagnose(
			doctor, WEFTCTL_WARNING,
			"see weftctl limit list, and remove those that have served their purpose",
			"jobs or clients are slowed on purpose: %u", nr_limits);
	while ((pool = weft_next_pool(&pools)))
		if (!weft_pool_size(pool))
			weftctl_diagnose(doctor, WEFTCTL_WARNING,
					 "give it OSTs with weftctl pool add, or destroy it",
					 "pool %s is empty, so its files go to any OST",
					 pool->name);
	weftctl_all_well(doctor, "no rate is capped, and no pool is empty");
	free(records.buffer);
}

/* It looks at as many as one answer holds, which is thousands. */
static bool check_clients_of(struct weftctl_doctor *doctor, uint32_t mdt)
{
	static const char fix[] =
		"see weftctl clients, and use weftctl evict on nodes that are dead";
	struct weftctl_admin *admin = &doctor->admin;
	char room[WEFT_TARGET_NAME_SIZE];
	const char *name = weftctl_mdt_name(admin, mdt, room);
	unsigned int awaited = 0, silent = 0;
	const struct weft_client *client;
	struct weft_reader reader;

	weftctl_begin(admin, mdt, WEFT_OP_LIST_CLIENTS, WEFT_REC_SELECTION,
		      sizeof(struct weft_selection), NULL, 0);
	if (weftctl_try(admin))
		return false;
	reader = weftctl_bulk(admin);
	while ((client = weft_read_type(&reader, WEFT_REC_CLIENT, sizeof(*client)))) {
		awaited += !!(le32_to_cpu(client->flags) & WEFT_CLIENT_RECLAIMING);
		silent += !!(le32_to_cpu(client->flags) & WEFT_CLIENT_SILENT);
	}
	if (awaited)
		weftctl_diagnose(doctor, WEFTCTL_WARNING, fix,
				 "%s has restarted, and waits for mounts: %u", name, awaited);
	else if (silent)
		weftctl_diagnose(doctor, WEFTCTL_WARNING, fix, "mounts have fallen silent%s%s: %u",
				 admin->nr_mdts > 1 ? " to " : "", admin->nr_mdts > 1 ? name : "",
				 silent);
	return true;
}

static void check_clients(struct weftctl_doctor *doctor)
{
	bool all_answer = true;

	doctor->check = "clients";
	for (size_t i = 0; i < doctor->admin.nr_mdts; i++)
		all_answer &= check_clients_of(doctor, weftctl_mdt(&doctor->admin, i));
	if (all_answer)
		weftctl_all_well(doctor, "no mount is silent or awaited");
}

void weftctl_examine_cluster(struct weftctl_doctor *doctor)
{
	struct weftctl_servers servers;
	bool restricted;

	if (!check_mgs(doctor))
		return;
	weftctl_servers_find(&doctor->admin, &servers);
	restricted = servers.count && servers.items->error == -EPERM;
	weftctl_all_well(doctor, "the MGS accepts it as a %s",
			 restricted ? "restricted key, with which servers tell no more than this" :
				      "full key");
	check_targets(doctor);
	check_replicas(doctor);
	check_space(doctor);
	if (!restricted) {
		check_servers(doctor, &servers);
		if (servers.count && !servers.items->error)
			check_settings(doctor);
		check_clients(doctor);
	}
	free(servers.items);
}
