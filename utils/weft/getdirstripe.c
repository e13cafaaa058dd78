// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"

static const char usage[] =
	"usage: weft getdirstripe [-D] [-r] [--json | FIELD...] DIRECTORY...\n"
	"\n"
	"  -D, --default    what new subdirectories get, in place of the directory's own MDTs\n"
	"  -r, --recursive  every directory below it too\n"
	"      --json       print JSON, with both\n"
	"\n"
	"A FIELD prints just that:\n"
	"  -c, --mdt-count  -i, --mdt-index  -X, --max-inherit (of the default)\n"
	"\n"
	"Example: weft getdirstripe -r /scratch/runs\n";

static const struct option flags[] = {
	{ "mdt-count", no_argument, NULL, 'c' },
	{ "mdt-index", no_argument, NULL, 'i' },
	{ "max-inherit", no_argument, NULL, 'X' },
	{ "default", no_argument, NULL, 'D' },
	{ "recursive", no_argument, NULL, 'r' },
	{ "json", no_argument, NULL, 'j' },
	{ "mdt-hash", no_argument, NULL, WEFT_FLAG_LACKING },
	{ "max-inherit-rr", no_argument, NULL, WEFT_FLAG_LACKING },
	{ "help", no_argument, NULL, 'h' },
	{},
};

static const struct weft_syntax syntax = {
	.usage = usage, .letters = "cDhimrX", .help_letter = 'h', .words = flags
};

enum field {
	COUNT,
	INDEX,
	LEVELS,
	NR_FIELDS
};

struct listing {
	unsigned int fields; /* a bit for each that was asked for */
	bool of_default, json, names_paths;
};

static const char *const titles[NR_FIELDS] = { "mdt_count", "mdt_index", "max_inherit" };

static int signed_value(__le16 field)
{
	return le16_to_cpu(field) == 0xffff ? -1 : le16_to_cpu(field);
}

static void read_default(const struct weft_striping *striping, int values[NR_FIELDS])
{
	values[COUNT] = signed_value(striping->count);
	values[INDEX] = striping->count ? signed_value(striping->first_mdt) : -1;
	values[LEVELS] = striping->count ? signed_value(striping->levels) : 0;
}

static void print_json(const struct weft_ioc_shards *shards, const char *path)
{
	json_t *object = weft_json_for_path(path), *mdts = weft_must(json_array());
	json_t *inherited = shards->inherited.count ? weft_must(json_object()) : json_null();
	int values[NR_FIELDS];

	for (unsigned int i = 0; i < shards->count; i++)
		json_array_append_new(mdts, json_integer(shards->mdts[i]));
	read_default(&shards->inherited, values);
	for (int field = 0; shards->inherited.count && field < NR_FIELDS; field++)
		json_object_set_new(inherited, titles[field], json_integer(values[field]));
	json_object_update_new(object,
			       weft_must(json_pack("{s:i, s:i, s:o, s:o}", titles[COUNT],
						   shards->count, titles[INDEX], shards->mdts[0],
						   "mdts", mdts, "default", inherited)));
	weft_json_print(object);
}

static void print_text(const struct weft_ioc_shards *shards, const struct listing *listing,
		       const char *name)
{
	unsigned int fields =
		listing->fields ?: (1U << (listing->of_default ? NR_FIELDS : LEVELS)) - 1;
	const char *gap = "";
	int values[NR_FIELDS];

	read_default(&shards->inherited, values);
	if (!listing->of_default) {
		values[COUNT] = shards->count;
		values[INDEX] = shards->mdts[0];
	}
	for (int field = 0; field < NR_FIELDS; field++) {
		if (!(fields & 1U << field))
			continue;
		if (listing->fields)
			printf("%s%d", gap, values[field]);
		else
			printf("%s%s: %d", gap, titles[field], values[field]);
		gap = " ";
	}
	for (unsigned int i = 0; !listing->fields && !listing->of_default && i < shards->count; i++)
		printf("%s%u", i ? "," : " mdts: ", shards->mdts[i]);
	if (!listing->fields || listing->names_paths)
		printf(" %s", name);
	putchar('\n');
}

static int show(const FTSENT *entry, void *context)
{
	const struct listing *listing = context;
	struct weft_ioc_shards shards;
	int fd, error;
	char *name;

	if (entry->fts_info != FTS_D)
		return entry->fts_level ? 0 : weft_complain("%s: not a directory", entry->fts_path);
	fd = weft_file_open(entry->fts_accpath, entry->fts_path, O_RDONLY);
	if (fd < 0)
		return -1;
	error = ioctl(fd, WEFT_IOC_GET_SHARDS, &shards);
	if (error)
		weft_complain("%s: cannot read its MDTs: %m", entry->fts_path);
	close(fd);
	if (error)
		return error;
	name = weft_escape(entry->fts_path);
	if (listing->json)
		print_json(&shards, entry->fts_path);
	else
		print_text(&shards, listing, name);
	free(name);
	return 0;
}

int weft_getdirstripe(int argc, char **argv)
{
	int status = EXIT_SUCCESS, depth = 0, flag;
	struct listing listing = {};

	while ((flag = weft_next_flag(argc, argv, &syntax))) {
		listing.fields |= (flag == 'c') << COUNT | (flag == 'i' || flag == 'm') << INDEX |
				  (flag == 'X') << LEVELS;
		listing.of_default |= flag == 'D';
		listing.json |= flag == 'j';
		depth = flag == 'r' ? -1 : depth;
	}
	if (optind == argc || (listing.json && listing.fields))
		return weft_misused(argv[0], optind == argc ? "give a directory" :
							      "--json prints every field");

	listing.names_paths = depth || argc - optind > 1;
	for (; optind < argc; optind++)
		if (weft_walk(argv[optind], depth, show, &listing))
			status = EXIT_FAILURE;
	if (listing.json)
		weft_json_end();
	return status;
}
