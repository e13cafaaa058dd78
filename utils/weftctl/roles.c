// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/roles.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/target.h"
#include "utils/common/number.h"
#include "utils/weftctl/probe.h"
#include "utils/weftctl/rows.h"

static void take_standings(struct weftctl_target *target, struct weft_reader reply)
{
	const struct weft_members *members = &target->entry.members;
	const struct weft_standing *standing;

	while ((standing = weft_read_type(&reply, WEFT_REC_STANDING, sizeof(*standing)))) {
		const struct weft_map_member *member =
			weft_members_find(members, le32_to_cpu(standing->member));

		if (member)
			target->replicas[member - members->of].standing = *standing;
	}
}

/* A restricted key is told no role, but learns that the weftd is there. */
static void take_role(struct weftctl_target *target, unsigned int at,
		      const struct wnet_request *request)
{
	const struct weft_map_member *member = &target->entry.members.of[at];
	struct weft_reader reply = weft_reader(request->reply, request->reply_size);
	const struct weft_role *role = weft_read_type(&reply, WEFT_REC_ROLE, sizeof(*role));
	bool is_primary = member->number == target->entry.members.primary;
	struct weftctl_replica *replica = &target->replicas[at];

	if (request->status == -EPERM) {
		replica->role = is_primary && !target->error ? WEFT_ROLE_SERVES : 0;
	} else if (request->status || !role || le32_to_cpu(role->member) != member->number) {
		replica->error = request->status ?: -WEFT_ENOTARGET;
	} else if (is_primary) {
		replica->role = le32_to_cpu(role->flags);
		take_standings(target, reply);
	}
}

void weftctl_roles_ask(const struct weftctl_filesystem *fs, unsigned int timeout_ms,
		       struct weftctl_survey *survey)
{
	struct weftctl_target *target, *end = survey->targets + survey->nr_targets;
	struct weftctl_probe *probes, *probe;
	struct wnet_node *node;
	size_t count = 0;
	int error;

	for (target = survey->targets; target < end; target++)
		count += target->entry.members.count;
	if (!count)
		return;
	probes = weft_alloc(count * sizeof(*probes));
	error = weftctl_probe_node(fs, &node);
	for (target = survey->targets, probe = probes; target < end; target++) {
		for (unsigned int i = 0; i < target->entry.members.count; i++, probe++) {
			probe->addrs = target->entry.members.of[i].addrs;
			probe->nr_addrs = target->entry.members.of[i].nr_addrs;
			weft_space_fetch_prepare(&probe->fetch, target->entry.target);
			probe->fetch.request.opcode = WEFT_OP_GET_ROLE;
			probe->fetch.request.status = error;
		}
	}
	if (!error) {
		weftctl_probe_all(node, probes, count, timeout_ms);
		wnet_node_stop(node);
		wnet_node_destroy(node);
	}
	for (target = survey->targets, probe = probes; target < end; target++) {
		memset(target->replicas, 0, sizeof(target->replicas));
		for (unsigned int i = 0; i < target->entry.members.count; i++)
			take_role(target, i, &probe++->fetch.request);
	}
	free(probes);
}

const struct weft_map_member *weftctl_primary_member(const struct weftctl_target *target)
{
	return weft_members_find(&target->entry.members, target->entry.members.primary);
}

const struct weftctl_replica *weftctl_primary_of(const struct weftctl_target *target)
{
	const struct weft_map_member *primary = weftctl_primary_member(target);

	return primary ? &target->replicas[primary - target->entry.members.of] : NULL;
}

bool weftctl_is_served(const struct weftctl_target *target)
{
	const struct weftctl_replica *primary = weftctl_primary_of(target);

	return primary && primary->role & WEFT_ROLE_SERVES;
}

unsigned int weftctl_copies_of(const struct weftctl_target *target)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < target->entry.members.count; i++)
		count += weft_member_is_in_sync(&target->entry.members.of[i]) &&
			 !target->replicas[i].error;
	return count;
}

const char *weftctl_behind_since(const struct weft_map_member *member, char text[WEFTCTL_TIME_TEXT])
{
	time_t since = member->behind_since;
	struct tm parts;

	if (!gmtime_r(&since, &parts) ||
	    !strftime(text, WEFTCTL_TIME_TEXT, "%Y-%m-%d %H:%M:%S UTC", &parts))
		snprintf(text, WEFTCTL_TIME_TEXT, "an unknown time");
	return text;
}

static bool is_catching_up(const struct weftctl_replica *replica)
{
	return le32_to_cpu(replica->standing.flags) & WEFT_STANDING_LINKED;
}

static const char *state_of(const struct weftctl_target *target, unsigned int at)
{
	const struct weft_map_member *member = &target->entry.members.of[at];

	if (target->replicas[at].error)
		return "down";
	if (weft_member_is_in_sync(member))
		return member->number == target->entry.members.primary ? "primary" : "in-sync";
	return is_catching_up(&target->replicas[at]) ? "catching-up" : "behind";
}

/* The total is an estimate, and only the end is 100. */
static int percent_done(const struct weft_standing *standing)
{
	double total = le64_to_cpu(standing->total);

	return total ? MIN(100 * (le64_to_cpu(standing->done) / total), 99) : 0;
}

static json_t *note_of(const struct weft_map_member *member, const struct weftctl_replica *replica)
{
	const struct weft_standing *standing = &replica->standing;
	char size[WEFT_SIZE_TEXT], since[WEFTCTL_TIME_TEXT];

	if (replica->error)
		return json_string(weft_query_strerror(replica->error));
	if (weft_member_is_in_sync(member))
		return NULL;
	if (is_catching_up(replica))
		return json_sprintf("%d%%, %s copied", percent_done(standing),
				    weft_format_size(le64_to_cpu(standing->bytes), size));
	if (standing->error)
		return json_string(
			weft_link_strerror(-(int)(le32_to_cpu(standing->error) & 0xfff)));
	return json_sprintf("since %s", weftctl_behind_since(member, since));
}

void weftctl_roles_rows(const struct weftctl_target *target, json_t *rows)
{
	const struct weft_members *members = &target->entry.members;
	char name[WEFT_REPLICA_NAME_SIZE], addrs[WEFT_ADDRS_TEXT_SIZE];

	for (unsigned int i = 0; i < members->count; i++) {
		const struct weftctl_replica *replica = &target->replicas[i];
		const struct weft_map_member *member = &members->of[i];
		json_t *row;

		weft_replica_name(target->entry.target, member->number, name);
		row = json_pack("{s:s, s:s, s:b, s:b, s:s, s:o*}", "name", name, "state",
				state_of(target, i), "primary", member->number == members->primary,
				"in_sync", weft_member_is_in_sync(member), "address",
				weft_addrs_format(member->addrs, member->nr_addrs, addrs), "note",
				note_of(member, replica));
		weftctl_set_name(row, "domain", member->domain, sizeof(member->domain));
		weftctl_set_count(row, "bytes_copied", le64_to_cpu(replica->standing.bytes));
		if (!weft_member_is_in_sync(member))
			json_object_set_new(row, "behind_since",
					    json_integer(member->behind_since));
		if (!weft_member_is_in_sync(member) && is_catching_up(replica))
			weftctl_set_count(row, "percent_done", percent_done(&replica->standing));
		json_array_append_new(rows, row);
	}
}

void weftctl_roles_print(json_t *rows, bool json)
{
	static const struct weftctl_field fields[] = {
		{ "REPLICA", "name", WEFTCTL_TEXT },  { "STATE", "state", WEFTCTL_TEXT },
		{ "DOMAIN", "domain", WEFTCTL_NAME }, { "ADDRESS", "address", WEFTCTL_TEXT },
		{ "NOTE", "note", WEFTCTL_TEXT },     {},
	};

	weftctl_print_rows(rows, fields, json);
}

__attribute__((format(printf, 4, 5))) static void find(json_t *findings, bool is_failure,
						       const char *fix, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	json_array_append_new(findings, json_pack("{s:o, s:s, s:b}", "message",
						  json_vsprintf(format, arguments), "fix", fix,
						  "failure", is_failure));
	va_end(arguments);
}

static void find_shared_domains(const struct weftctl_target *target, json_t *findings)
{
	const struct weft_members *members = &target->entry.members;
	char one[WEFT_REPLICA_NAME_SIZE], other[WEFT_REPLICA_NAME_SIZE];

	for (unsigned int i = 0; i < members->count; i++) {
		for (unsigned int j = i + 1; j < members->count; j++) {
			weft_replica_name(target->entry.target, members->of[i].number, one);
			weft_replica_name(target->entry.target, members->of[j].number, other);
			if (!strcmp(members->of[i].domain, members->of[j].domain))
				find(findings, false,
				     "put one on another host, or correct weftd's --domain",
				     "%s and %s are in one failure domain", one, other);
		}
	}
}

void weftctl_roles_findings(const struct weftctl_target *target, json_t *findings)
{
	unsigned int copies = weftctl_copies_of(target), count = target->entry.members.count;
	const struct weftctl_replica *primary = weftctl_primary_of(target);
	char name[WEFT_TARGET_NAME_SIZE];

	if (!primary)
		return;
	weft_target_name(target->entry.target, name);
	if (!copies)
		find(findings, true,
		     "start one that is in sync; if all those are lost, see weftctl failover --force",
		     "%s is out of service: no replica that is in sync answers", name);
	else if (!weftctl_is_served(target))
		find(findings, true, "if this lasts, see whether its servers reach an MGS",
		     "%s is changing its primary, or dropping a replica", name);
	else if (primary->role & WEFT_ROLE_IS_SHORT)
		find(findings, true,
		     "bring a replica back, or lower weftctl replica set --min-copies",
		     "%s takes no writes: it has %u of %u copies in sync, which is too few", name,
		     copies, count);
	else if (copies < count)
		find(findings, false,
		     "start the replicas that are down, and replace those that are lost",
		     "%s is degraded: it has %u of %u copies in sync", name, copies, count);
	find_shared_domains(target, findings);
}
