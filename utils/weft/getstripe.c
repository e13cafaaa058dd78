// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "utils/common/output.h"
#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/weft/flags.h"
#include "utils/weft/pools.h"

static const char usage[] = "usage: weft getstripe [-d | -r] [--json | FIELD...] PATH...\n"
			    "\n"
			    "  -d, --directory      a directory's default, without its entries\n"
			    "  -r, --recursive      everything below a directory\n"
			    "      --json           print JSON\n"
			    "\n"
			    "A FIELD prints just that, for the last component that has OSTs:\n"
			    "  -E, --component-end  -c, --stripe-count  -S, --stripe-size\n"
			    "  -i, --stripe-index   -o, --ost           -p, --pool\n"
			    "\n"
			    "Example: weft getstripe -c -S checkpoint.h5\n";

static const struct option flags[] = {
	{ "component-end", no_argument, NULL, 'E' },
	{ "stripe-count", no_argument, NULL, 'c' },
	{ "stripe-size", no_argument, NULL, 'S' },
	{ "stripe-index", no_argument, NULL, 'i' },
	{ "ost", no_argument, NULL, 'o' },
	{ "directory", no_argument, NULL, 'd' },
	{ "recursive", no_argument, NULL, 'r' },
	{ "json", no_argument, NULL, 'j' },
	{ "pool", no_argument, NULL, 'p' },
	{ "help", no_argument, NULL, 'h' },
	{},
};

static const struct weft_syntax syntax = {
	.usage = usage, .letters = "cdEhioprS", .help_letter = 'h', .words = flags
};

enum field {
	START,
	END,
	COUNT,
	SIZE,
	INDEX,
	OSTS,
	POOL,
	NR_FIELDS
};

static const char field_flags[] = " EcSiop";

struct listing {
	unsigned int fields; /* a bit for each that was asked for */
	int depth; /* how far below an argument to go; negative for no limit */
	bool json;
	bool several_arguments;
};

struct layout {
	struct weft_layout raw;
	char pools[WEFT_MAX_COMPONENTS][WEFT_POOL_NAME_MAX + 1];
	bool has_pools;
	const char *type, *origin;
	bool in_mdt; /* the layout is for when the file outgrows that */
	bool starts_in_mdt; /* a directory's new files do */
};

static int stripe_count(const struct weft_component *component)
{
	unsigned int count = le16_to_cpu(component->stripe_count);

	return count == WEFT_ALL_OSTS ? -1 : (int)count;
}

static int first_ost(const struct weft_component *component)
{
	unsigned int asked = le16_to_cpu(component->first_ost);

	if (weft_stripes_listed(component))
		return le16_to_cpu(weft_stripes(component)->ost);
	return asked == WEFT_ANY_OST ? -1 : (int)asked;
}

static void print_field(FILE *out, const struct weft_component *component, const char *pool,
			enum field field)
{
	size_t listed = weft_stripes_listed(component), i;

	switch (field) {
	case START:
		fprintf(out, "%llu", le64_to_cpu(component->start));
		break;
	case END:
		if (le64_to_cpu(component->end) == WEFT_EOF)
			fputs("eof", out);
		else
			fprintf(out, "%llu", le64_to_cpu(component->end));
		break;
	case COUNT:
		fprintf(out, "%d", stripe_count(component));
		break;
	case SIZE:
		fprintf(out, "%u", le32_to_cpu(component->stripe_size));
		break;
	case INDEX:
		fprintf(out, "%d", first_ost(component));
		break;
	case POOL:
		fputs(*pool ? pool : "-", out);
		break;
	default:
		for (i = 0; i < listed; i++)
			fprintf(out, "%s%u", i ? "," : "",
				le16_to_cpu(weft_stripes(component)[i].ost));
		if (!listed)
			fputc('-', out);
	}
}

static void print_table(const struct layout *layout, const char *name)
{
	struct weft_reader reader = weft_reader(layout->raw.bytes, layout->raw.size);
	const struct weft_column columns[] = {
		{ "START", true },
		{ "END", true },
		{ "COUNT", true },
		{ "SIZE", true },
		{ "INDEX", true },
		{ "OSTS", false },
		{ layout->has_pools ? "POOL" : NULL, false },
		{},
	};
	struct libscols_table *table = weft_table_new(columns);
	const struct weft_component *component;
	enum field field;

	for (int i = 0; (component = weft_next_component(&reader)); i++) {
		struct libscols_line *line = weft_must(scols_table_new_line(table, NULL));

		for (field = START; columns[field].title; field++) {
			size_t size;
			char *text;
			FILE *out = weft_must(open_memstream(&text, &size));

			print_field(out, component, layout->pools[i], field);
			fclose(out);
			scols_line_refer_data(line, field, weft_must(text));
		}
	}
	printf("%s: %s, %s layout%s\n", name, layout->type, layout->origin,
	       layout->in_mdt	     ? ", data in the MDT" :
	       layout->starts_in_mdt ? ", small files in the MDT" :
				       "");
	weft_table_print(table);
	putchar('\n');
}

static void print_fields(const struct layout *layout, unsigned int fields, const char *name)
{
	struct weft_reader reader = weft_reader(layout->raw.bytes, layout->raw.size);
	const struct weft_component *shown = weft_next_component(&reader), *component;
	const char *pool = layout->pools[0];
	enum field field;

	for (int i = 1; (component = weft_next_component(&reader)); i++) {
		if (component->flags & WEFT_COMPONENT_PLACED) {
			shown = component;
			pool = layout->pools[i];
		}
	}
	/* As lfs does, for scripts that test for an empty answer. */
	if (fields == 1U << POOL && !name && !*pool)
		fields = 0;
	for (field = START; field < NR_FIELDS; field++) {
		if (!(fields & 1U << field))
			continue;
		print_field(stdout, shown, pool, field);
		if (fields >> (field + 1) || name)
			putchar(' ');
	}
	puts(name ?: "");
}

static json_t *component_json(const struct weft_component *component, const char *pool)
{
	json_t *osts = weft_must(json_array());
	__u64 end = le64_to_cpu(component->end);
	size_t i;

	for (i = 0; i < weft_stripes_listed(component); i++)
		json_array_append_new(osts,
				      json_integer(le16_to_cpu(weft_stripes(component)[i].ost)));
	return weft_must(json_pack("{s:I, s:o, s:i, s:I, s:i, s:b, s:o, s:s*}", "start",
				   (json_int_t)le64_to_cpu(component->start), "end",
				   end == WEFT_EOF ? json_null() : json_integer(end),
				   "stripe_count", stripe_count(component), "stripe_size",
				   (json_int_t)le32_to_cpu(component->stripe_size), "stripe_index",
				   first_ost(component), "placed",
				   component->flags & WEFT_COMPONENT_PLACED, "osts", osts, "pool",
				   *pool ? pool : NULL));
}

static void print_json(const struct layout *layout, const char *path)
{
	struct weft_reader reader = weft_reader(layout->raw.bytes, layout->raw.size);
	json_t *object = weft_json_for_path(path), *components = weft_must(json_array());
	const struct weft_component *component;

	for (int i = 0; (component = weft_next_component(&reader)); i++)
		json_array_append_new(components, component_json(component, layout->pools[i]));
	if (layout->starts_in_mdt)
		json_object_set_new(object, "starts_in_mdt", json_true());
	json_object_update_new(object,
			       weft_must(json_pack("{s:s, s:s, s:b, s:o}", "type", layout->type,
						   "origin", layout->origin, "in_mdt",
						   layout->in_mdt, "components", components)));
	weft_json_print(object);
}

static int name_pools(struct layout *layout, int fd)
{
	struct weft_reader reader = weft_reader(layout->raw.bytes, layout->raw.size);
	const struct weft_component *component;

	layout->has_pools = false;
	for (int i = 0; (component = weft_next_component(&reader)); i++) {
		if (weft_pool_name(fd, component->pool, layout->pools[i]))
			return -1;
		layout->has_pools |= *layout->pools[i];
	}
	return 0;
}

static int read_layout(struct layout *layout, const FTSENT *entry)
{
	int fd = weft_file_open(entry->fts_accpath, entry->fts_path, O_RDONLY), error;

	if (fd < 0)
		return -1;
	error = weft_layout_read(fd, entry->fts_path, &layout->raw) ?: name_pools(layout, fd);
	close(fd);
	if (error)
		return error;

	layout->type = entry->fts_info == FTS_D ? "directory" : "file";
	layout->in_mdt = layout->raw.origin == WEFT_LAYOUT_INLINE;
	layout->starts_in_mdt = entry->fts_info == FTS_D &&
				layout->raw.origin != WEFT_LAYOUT_BUILT_IN &&
				weft_layout_starts_inline(layout->raw.bytes, layout->raw.size);
	if (layout->raw.origin == WEFT_LAYOUT_OWN || layout->in_mdt)
		layout->origin = "own";
	else
		layout->origin = layout->raw.origin == WEFT_LAYOUT_OF_ROOT ? "root" : "built-in";
	return 0;
}

static int show(const FTSENT *entry, void *context)
{
	const struct listing *listing = context;
	bool alone = !listing->several_arguments && entry->fts_level == FTS_ROOTLEVEL &&
		     (entry->fts_info != FTS_D || !listing->depth);
	static struct layout layout;
	char *name;

	if (read_layout(&layout, entry))
		return -1;
	name = weft_escape(entry->fts_path);
	if (listing->json)
		print_json(&layout, entry->fts_path);
	else if (listing->fields)
		print_fields(&layout, listing->fields, alone ? NULL : name);
	else
		print_table(&layout, name);
	free(name);
	return 0;
}

int weft_getstripe(int argc, char **argv)
{
	struct listing listing = { .depth = 1 };
	int status = EXIT_SUCCESS, flag;

	while ((flag = weft_next_flag(argc, argv, &syntax))) {
		if (flag == 'd' || flag == 'r')
			listing.depth = flag == 'd' ? 0 : -1;
		else if (flag == 'j')
			listing.json = true;
		else
			listing.fields |= 1U << (strchr(field_flags, flag) - field_flags);
	}
	if (optind == argc || (listing.json && listing.fields))
		return weft_misused(argv[0],
				    optind == argc ? "give a path" : "--json prints every field");

	listing.several_arguments = argc - optind > 1;
	for (; optind < argc; optind++)
		if (weft_walk(argv[optind], listing.depth, show, &listing))
			status = EXIT_FAILURE;
	if (listing.json)
		weft_json_end();
	return status;
}
