// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <fts.h>
#include <getopt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <weft/ioctl.h>
#include <weft/layout.h>
#include <weft/wire_mdt.h>

#include "utils/common/text.h"
#include "utils/weft/commands.h"
#include "utils/weft/file.h"
#include "utils/common/output.h"

static const char usage[] = "usage: weft getstripe [-d | -r] [--json | FIELD...] PATH...\n"
			    "\n"
			    "  -d, --directory      a directory's default, without its entries\n"
			    "  -r, --recursive      everything below a directory\n"
			    "      --json           print JSON\n"
			    "\n"
			    "A FIELD prints just that, for the last component that has OSTs:\n"
			    "  -E, --component-end  -c, --stripe-count  -S, --stripe-size\n"
			    "  -i, --stripe-index   -o, --ost\n";

static const struct option flags[] = {
	{ "component-end", no_argument, NULL, 'E' }, { "stripe-count", no_argument, NULL, 'c' },
	{ "stripe-size", no_argument, NULL, 'S' },   { "stripe-index", no_argument, NULL, 'i' },
	{ "ost", no_argument, NULL, 'o' },	     { "directory", no_argument, NULL, 'd' },
	{ "recursive", no_argument, NULL, 'r' },     { "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },	     {},
};

enum field {
	START,
	END,
	COUNT,
	SIZE,
	INDEX,
	OSTS,
	NR_FIELDS
};

static const char field_flags[] = " EcSio";
static const struct weft_column columns[] = {
	{ "START", true },
	{ "END", true },
	{ "COUNT", true },
	{ "SIZE", true },
	{ "INDEX", true },
	{ "OSTS", false },
	{},
};

struct listing {
	unsigned int fields; /* a bit for each that was asked for */
	int depth; /* how far below an argument to go; negative for no limit */
	bool json;
	bool several_arguments;
};

struct layout {
	__u64 bytes[WEFT_MAX_LAYOUT / sizeof(__u64)];
	size_t size;
	const char *type, *origin;
	bool in_mdt; /* the layout is for when the file outgrows that */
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

static void print_field(FILE *out, const struct weft_component *component, enum field field)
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
	struct weft_reader reader = weft_reader(layout->bytes, layout->size);
	struct libscols_table *table = weft_table_new(columns);
	const struct weft_component *component;
	enum field field;

	while ((component = weft_next_component(&reader))) {
		struct libscols_line *line = weft_must(scols_table_new_line(table, NULL));

		for (field = START; field < NR_FIELDS; field++) {
			size_t size;
			char *text;
			FILE *out = weft_must(open_memstream(&text, &size));

			print_field(out, component, field);
			fclose(out);
			scols_line_refer_data(line, field, weft_must(text));
		}
	}
	printf("%s: %s, %s layout%s\n", name, layout->type, layout->origin,
	       layout->in_mdt ? ", data in the MDT" : "");
	weft_table_print(table);
	putchar('\n');
}

static void print_fields(const struct layout *layout, unsigned int fields, const char *name)
{
	struct weft_reader reader = weft_reader(layout->bytes, layout->size);
	const struct weft_component *shown = weft_next_component(&reader), *component;
	enum field field;

	while ((component = weft_next_component(&reader)))
		if (component->flags & WEFT_COMPONENT_PLACED)
			shown = component;
	for (field = START; field < NR_FIELDS; field++) {
		if (!(fields & 1U << field))
			continue;
		print_field(stdout, shown, field);
		if (fields >> (field + 1) || name)
			putchar(' ');
	}
	puts(name ?: "");
}

static json_t *component_json(const struct weft_component *component)
{
	json_t *osts = weft_must(json_array());
	__u64 end = le64_to_cpu(component->end);
	size_t i;

	for (i = 0; i < weft_stripes_listed(component); i++)
		json_array_append_new(osts,
				      json_integer(le16_to_cpu(weft_stripes(component)[i].ost)));
	return weft_must(json_pack("{s:I, s:o, s:i, s:I, s:i, s:b, s:o}", "start",
				   (json_int_t)le64_to_cpu(component->start), "end",
				   end == WEFT_EOF ? json_null() : json_integer(end),
				   "stripe_count", stripe_count(component), "stripe_size",
				   (json_int_t)le32_to_cpu(component->stripe_size), "stripe_index",
				   first_ost(component), "placed",
				   component->flags & WEFT_COMPONENT_PLACED, "osts", osts));
}

static void print_json(const struct layout *layout, const char *path)
{
	struct weft_reader reader = weft_reader(layout->bytes, layout->size);
	json_t *object = weft_json_for_path(path), *components = weft_must(json_array());
	const struct weft_component *component;

	while ((component = weft_next_component(&reader)))
		json_array_append_new(components, component_json(component));
	json_object_update_new(object,
			       weft_must(json_pack("{s:s, s:s, s:b, s:o}", "type", layout->type,
						   "origin", layout->origin, "in_mdt",
						   layout->in_mdt, "components", components)));
	weft_json_print(object);
}

static int read_layout(struct layout *layout, const FTSENT *entry)
{
	struct weft_ioc_layout request = {
		.buffer = (uintptr_t)layout->bytes,
		.size = sizeof(layout->bytes),
	};
	int fd = weft_file_open(entry->fts_accpath, entry->fts_path, O_RDONLY);
	const char *fault;

	if (fd < 0)
		return -1;
	if (ioctl(fd, WEFT_IOC_GET_LAYOUT, &request))
		fault = strerror(errno);
	else
		fault = weft_layout_fault(layout->bytes, request.size);
	close(fd);
	if (fault)
		return weft_complain("%s: cannot read the layout: %s", entry->fts_path, fault);

	layout->size = request.size;
	layout->type = entry->fts_info == FTS_D ? "directory" : "file";
	layout->in_mdt = request.origin == WEFT_LAYOUT_INLINE;
	if (request.origin == WEFT_LAYOUT_OWN || layout->in_mdt)
		layout->origin = "own";
	else
		layout->origin = request.origin == WEFT_LAYOUT_OF_ROOT ? "root" : "built-in";
	return 0;
}

static int show(const struct listing *listing, const FTSENT *entry)
{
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

static int visit(const struct listing *listing, FTS *tree, FTSENT *entry)
{
	int error;

	switch (entry->fts_info) {
	case FTS_DP:
		return 0;
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		return weft_complain("%s: %s", entry->fts_path, strerror(entry->fts_errno));
	case FTS_D:
		error = show(listing, entry);
		if (error || entry->fts_level == listing->depth)
			fts_set(tree, entry, FTS_SKIP);
		return error;
	case FTS_F:
		return show(listing, entry);
	default:
		/* It has no layout, which is an error only if it was asked for by name. */
		return entry->fts_level == FTS_ROOTLEVEL ? show(listing, entry) : 0;
	}
}

static int by_name(const FTSENT **first, const FTSENT **second)
{
	return strcmp((*first)->fts_name, (*second)->fts_name);
}

static int walk(const struct listing *listing, char *path)
{
	char *paths[2] = { path, NULL };
	FTS *tree = fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_XDEV, by_name);
	FTSENT *entry;
	int error = 0;

	if (!tree)
		return weft_complain("%s: %m", path);
	while ((entry = fts_read(tree)))
		error |= visit(listing, tree, entry);
	if (errno)
		error = weft_complain("%s: %m", path);
	fts_close(tree);
	return error;
}

int weft_getstripe(int argc, char **argv)
{
	struct listing listing = { .depth = 1 };
	int status = EXIT_SUCCESS, flag;

	while ((flag = getopt_long(argc, argv, "cdEhiorS", flags, NULL)) != -1) {
		if (flag == '?')
			return WEFT_EXIT_USAGE;
		if (flag == 'h')
			return fputs(usage, stdout) < 0;
		if (flag == 'd' || flag == 'r')
			listing.depth = flag == 'd' ? 0 : -1;
		else if (flag == 'j')
			listing.json = true;
		else
			listing.fields |= 1U << (strchr(field_flags, flag) - field_flags);
	}
	if (optind == argc || (listing.json && listing.fields)) {
		weft_complain("%s; see weft getstripe --help",
			      optind == argc ? "give a path" : "--json prints every field");
		return WEFT_EXIT_USAGE;
	}

	listing.several_arguments = argc - optind > 1;
	for (; optind < argc; optind++)
		if (walk(&listing, argv[optind]))
			status = EXIT_FAILURE;
	if (listing.json)
		weft_json_end();
	return status;
}
