// SPDX-License-Identifier: GPL-2.0-or-later
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <uuid/uuid.h>

#include "servers/common/address.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "servers/common/target.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/roles.h"
#include "utils/weftctl/rows.h"

static const char usage[] =
	"Usage: weftctl status [OPTION]...\n"
	"Lists a filesystem's targets and their replicas. Exits with 0 if all targets answer.\n\n"
	"  --fs NAME    default: the key file's name, the mounted one, or the only key's\n"
	"  --mgs ADDR   default: that of the filesystem's mount, or this host\n"
	"  --key FILE   default: /etc/weft/NAME.key\n"
	"  --timeout S  how many seconds to wait for an answer. Default: 5\n"
	"  --json       for programs\n"
	"\nExample: weftctl status --fs scratch --mgs 192.0.2.1\n";

struct arguments {
	const char *fs, *mgs, *key;
	double timeout;
	bool json;
};

static int parse_options(struct arguments *arguments, int argc, char **argv)
{
	static const struct option options[] = {
		{ "fs", required_argument, NULL, 'f' },
		{ "mgs", required_argument, NULL, 'm' },
		{ "key", required_argument, NULL, 'k' },
		{ "timeout", required_argument, NULL, 't' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	int option;
	char *end;

	while ((option = weft_next_option(argc, argv, options, usage))) {
		if (option == 'f') {
			arguments->fs = optarg;
		} else if (option == 'm') {
			arguments->mgs = optarg;
		} else if (option == 'k') {
			arguments->key = optarg;
		} else if (option == 'j') {
			arguments->json = true;
		} else {
			arguments->timeout = strtod(optarg, &end);
			if (*end || !(arguments->timeout >= 0.001 && arguments->timeout <= 86400))
				return weft_fail(-EINVAL,
						 "--timeout '%s': give from 0.001 to 86400 seconds",
						 optarg);
		}
	}
	return weftctl_refuse_words(argc, argv) ? -EINVAL : 0;
}

static void set_count(json_t *object, const char *key, __le64 count)
{
	weftctl_set_count(object, key, le64_to_cpu(count));
}

static bool is_draining(const struct weftctl_target *target)
{
	return target->entry.flags & WEFT_TARGET_DRAINING;
}

static json_t *table_row(const struct weftctl_target *target)
{
	const char *trouble = target->error	  ? weft_query_strerror(target->error) :
			      is_draining(target) ? "draining" :
						    weftctl_target_shortage(target);
	char name[WEFT_TARGET_NAME_SIZE], addrs[WEFT_ADDRS_TEXT_SIZE];
	const struct weft_space *space = &target->space;
	json_t *row;

	weft_target_name(target->entry.target, name);
	weft_addrs_format(target->entry.addrs, target->entry.nr_addrs, addrs);
	row = json_pack("{s:s, s:s, s:o}", "name", name, "state", target->error ? "down" : "up",
			"address",
			trouble ? json_sprintf("%s (%s)", *addrs ? addrs : "-", trouble) :
				  json_string(addrs));
	if (target->error)
		return row;
	set_count(row, "size", space->bytes);
	weftctl_set_count(row, "used", le64_to_cpu(space->bytes) - le64_to_cpu(space->bytes_free));
	set_count(row, "available", space->bytes_available);
	return row;
}

static json_t *findings_of(const struct weftctl_survey *survey)
{
	json_t *findings = json_array();

	for (size_t i = 0; i < survey->nr_targets; i++)
		weftctl_roles_findings(&survey->targets[i], findings);
	return findings;
}

static void print_replicas(const struct weftctl_survey *survey)
{
	json_t *rows = json_array(), *findings = findings_of(survey);

	for (size_t i = 0; i < survey->nr_targets; i++)
		weftctl_roles_rows(&survey->targets[i], rows);
	if (json_array_size(rows)) {
		putchar('\n');
		weftctl_roles_print(rows, false);
	}
	for (size_t i = 0; i < json_array_size(findings); i++)
		printf("%swarning: %s\n", i ? "" : "\n",
		       json_string_value(json_object_get(json_array_get(findings, i), "message")));
	json_decref(findings);
	json_decref(rows);
}

static void print_table(const struct weftctl_survey *survey)
{
	static const struct weftctl_field fields[] = {
		{ "TARGET", "name", WEFTCTL_TEXT },
		{ "STATE", "state", WEFTCTL_TEXT },
		{ "SIZE", "size", WEFTCTL_SIZE },
		{ "USED", "used", WEFTCTL_SIZE },
		{ "AVAIL", "available", WEFTCTL_SIZE },
		{ "ADDRESS", "address", WEFTCTL_TEXT },
		{},
	};
	json_t *rows = json_array();

	for (size_t i = 0; i < survey->nr_targets; i++)
		json_array_append_new(rows, table_row(&survey->targets[i]));
	weftctl_print_rows(rows, fields, false);
	json_decref(rows);
	print_replicas(survey);
}

static json_t *json_addrs(const struct wnet_addr *addrs, unsigned int count)
{
	char text[WNET_ADDR_TEXT_SIZE];
	json_t *list = json_array();
	unsigned int i;

	for (i = 0; i < count; i++) {
		wnet_addr_format(&addrs[i], text);
		json_array_append_new(list, json_string(text));
	}
	return list;
}

static json_t *json_uuid(const __u8 *uuid)
{
	char text[UUID_STR_LEN];

	uuid_unparse_lower(uuid, text);
	return json_string(text);
}

static json_t *json_target(const struct weftctl_target *target)
{
	const struct weft_map_entry *entry = &target->entry;
	char name[WEFT_TARGET_NAME_SIZE], kind[WEFT_TARGET_NAME_SIZE];
	json_t *object;

	weft_target_name(entry->target, name);
	weft_target_name(entry->target | WEFT_ANY_INDEX, kind);
	object = json_pack("{s:s, s:s, s:i, s:o, s:o, s:b}", "name", name, "kind", kind, "index",
			   WEFT_TARGET_INDEX(entry->target), "uuid", json_uuid(entry->uuid),
			   "addresses", json_addrs(entry->addrs, entry->nr_addrs), "up",
			   !target->error);
	if (is_draining(target))
		json_object_set_new(object, "draining", json_true());
	if (entry->members.count) {
		json_object_set_new(object, "degraded", json_boolean(weftctl_is_degraded(target)));
		weftctl_set_count(object, "epoch", entry->epoch);
		json_object_set_new(object, "replicas", json_array());
		weftctl_roles_rows(target, json_object_get(object, "replicas"));
	}
	if (target->error) {
		json_object_set_new(object, "error",
				    json_string(weft_query_strerror(target->error)));
		return object;
	}
	if (weftctl_target_shortage(target))
		json_object_set_new(object, "warning",
				    json_string(weftctl_target_shortage(target)));
	set_count(object, "bytes", target->space.bytes);
	set_count(object, "bytes_free", target->space.bytes_free);
	set_count(object, "bytes_available", target->space.bytes_available);
	set_count(object, "inodes", target->space.inodes);
	set_count(object, "inodes_free", target->space.inodes_free);
	return object;
}

static void print_json(const struct weftctl_filesystem *fs, const struct weftctl_survey *survey,
		       const char *fault)
{
	json_t *targets = json_array(), *findings = findings_of(survey), *top;
	size_t i;

	for (i = 0; i < survey->nr_targets; i++)
		json_array_append_new(targets, json_target(&survey->targets[i]));
	top = json_pack("{s:s, s:o, s:b, s:s*}", "filesystem", fs->name, "mgs",
			json_addrs(fs->mgs, fs->nr_mgs), "up", !fault, "error", fault);
	if (survey->map.version) {
		json_object_set_new(top, "uuid", json_uuid(survey->map.uuid));
		set_count(top, "map_version", survey->map.version);
	}
	json_object_set_new(top, "targets", targets);
	if (json_array_size(findings))
		json_object_set(top, "warnings", findings);
	json_decref(findings);
	weftctl_print_json(top);
}

static const char *survey_fault(const struct weftctl_survey *survey)
{
	bool has_mdt = false;
	size_t i;

	for (i = 0; i < survey->nr_targets; i++) {
		if (survey->targets[i].error)
			return "not all targets answer";
		has_mdt |= WEFT_TARGET_KIND(survey->targets[i].entry.target) == WEFT_MDT;
	}
	if (weftctl_survey_find(survey, WEFT_TARGET(WEFT_MDT, 0)))
		return NULL;
	return has_mdt ? "MDT0 has not registered" : "no MDT has registered";
}

int weftctl_status(int argc, char **argv)
{
	struct arguments arguments = { .timeout = 5 };
	char addrs[WEFT_ADDRS_TEXT_SIZE];
	struct weftctl_filesystem fs;
	struct weftctl_survey survey;
	const char *fault;
	int error;

	error = parse_options(&arguments, argc, argv) ?:
			weftctl_find_filesystem(arguments.fs, arguments.mgs, arguments.key, &fs);
	if (error)
		return error == -EINVAL ? WEFT_EXIT_USAGE : EXIT_FAILURE;
	error = weftctl_survey(&fs, arguments.timeout * 1000, &survey);
	if (error)
		fault = error == -WEFT_ENOTARGET ? "the weftd there has no MGT" :
						   weft_query_strerror(error);
	else
		fault = survey_fault(&survey);
	weftctl_roles_ask(&fs, arguments.timeout * 1000, &survey);

	if (arguments.json)
		print_json(&fs, &survey, fault);
	else if (!error)
		print_table(&survey);
	fflush(stdout);
	if (error)
		weft_log("cannot get the map of filesystem %s from %s: %s", fs.name,
			 weft_addrs_format(fs.mgs, fs.nr_mgs, addrs), fault);
	else if (fault)
		weft_log("filesystem %s: %s", fs.name, fault);
	free(survey.targets);
	return fault ? EXIT_FAILURE : EXIT_SUCCESS;
}
