// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <strings.h>

#include "utils/common/number.h"
#include "utils/common/text.h"
#include "utils/weft/template.h"

#define DEFAULT_STRIPE_SIZE (1 << 20)
#define DEFAULT_STRIPE_COUNT 1

const struct option weft_template_words[] = {
	{ "stripe-count", required_argument, NULL, 'c' },
	{ "stripe-size", required_argument, NULL, 'S' },
	{ "stripe-index", required_argument, NULL, 'i' },
	{ "ost", required_argument, NULL, 'o' },
	{ "ost-list", required_argument, NULL, 'o' },
	{ "pool", required_argument, NULL, 'p' },
	{ "layout", required_argument, NULL, 'L' },
	{ "component-end", required_argument, NULL, 'E' },
	{ "comp-end", required_argument, NULL, 'E' },
	{},
};

static int add_osts(struct weft_template *template, const char *list)
{
	const char *next = list;
	__u64 first, last;

	do {
		next = weft_scan_range(next, WEFT_MAX_INDEX, &first, &last);
		if (!next)
			return weft_complain("-o %s: give OST indexes up to %d, such as 0,2,4-7",
					     list, WEFT_MAX_INDEX);
		if (last - first >= WEFT_MAX_STRIPES - template->nr_osts)
			return weft_complain("-o %s: a component has at most %d stripes", list,
					     WEFT_MAX_STRIPES);
		while (first <= last)
			template->osts[template->nr_osts++] = first++;
	} while (*next++);
	return 0;
}

/* The place in the list of the OST that is to hold the first stripe, or -1. */
static int first_listed(const struct weft_template *template)
{
	unsigned int i;

	if (template->first_ost == WEFT_ANY_OST || !template->nr_osts)
		return 0;
	for (i = 0; i < template->nr_osts; i++)
		if (template->osts[i] == template->first_ost)
			return i;
	return weft_complain("-i %u is not among the OSTs after -o", template->first_ost);
}

static int write_component(struct weft_template *template)
{
	unsigned int listed = template->nr_osts, i;
	int first = first_listed(template);
	struct weft_component *component;
	struct weft_stripe *stripes;

	if (first < 0)
		return -1;
	if (listed && template->has_count && template->stripe_count != listed)
		return weft_complain("-o lists %u OSTs, but -c gives another count", listed);
	if (listed)
		template->stripe_count = listed;

	component = weft_write(&template->writer, WEFT_REC_COMPONENT, sizeof(*component), NULL,
			       listed * sizeof(*stripes));
	if (!component)
		return weft_complain("the layout is larger than %d KiB", WEFT_MAX_LAYOUT >> 10);
	component->start = cpu_to_le64(template->start);
	component->end = cpu_to_le64(template->end);
	component->stripe_size = cpu_to_le32(template->stripe_size);
	component->stripe_count = cpu_to_le16(template->stripe_count);
	component->first_ost = cpu_to_le16(listed ? template->osts[first] : template->first_ost);
	component->pattern = WEFT_PATTERN_RAID0;
	stripes = (struct weft_stripe *)weft_stripes(component);
	for (i = 0; i < listed; i++)
		stripes[i] = (struct weft_stripe){
			.ost = cpu_to_le16(template->osts[(first + i) % listed]),
		};

	if (template->nr_components < WEFT_MAX_COMPONENTS)
		template->pools[template->nr_components++] = template->pool;

	/* As in lfs, the next component inherits the size, the count and the pool, but no OSTs. */
	template->start = template->end;
	template->first_ost = WEFT_ANY_OST;
	template->nr_osts = 0;
	template->has_count = false;
	return 0;
}

/* A file that outgrows the MDT leaves it whole, so the next component starts at zero. */
static int end_component(struct weft_template *template)
{
	if (!template->in_mdt)
		return write_component(template);
	if (template->writer.used || template->end == WEFT_EOF)
		return weft_complain(
			"-L mdt is for the first of several components: -E 64K -L mdt -E eof");
	if (template->has_count || template->nr_osts || template->pool ||
	    template->first_ost != WEFT_ANY_OST)
		return weft_complain(
			"a component with -L mdt has no OSTs, so it takes no -c, -i, -o or -p");
	weft_write(&template->writer, WEFT_REC_STARTS_INLINE, 0, NULL, 0);
	template->in_mdt = false;
	template->stripe_size = DEFAULT_STRIPE_SIZE;
	return 0;
}

static int begin_component(struct weft_template *template, const char *end)
{
	if (template->described && !template->has_end)
		return weft_complain("-E must come before the flags of its component");
	if (template->has_end && end_component(template))
		return -1;
	template->has_end = true;
	if (!strcmp(end, "-1") || !strcasecmp(end, "eof"))
		template->end = WEFT_EOF;
	else if (!weft_parse_size(end, WEFT_EOF >> 1, &template->end))
		return weft_complain("-E %s: give a size below 8 EiB, such as 64M, or eof", end);
	return 0;
}

static int apply_flag(struct weft_template *template, int flag, const char *text)
{
	bool minus_one = !strcmp(text, "-1");
	__u64 value = 0;

	switch (flag) {
	case 'c':
		if (!minus_one && !weft_parse_number(text, WEFT_MAX_STRIPES, &value))
			return weft_complain(
				"-c %s: give a stripe count up to %d, or -1 for all OSTs", text,
				WEFT_MAX_STRIPES);
		template->stripe_count = minus_one ? WEFT_ALL_OSTS : value ?: DEFAULT_STRIPE_COUNT;
		template->has_count = minus_one || value;
		return 0;
	case 'S':
		if (!weft_parse_size(text, WEFT_MAX_STRIPE_SIZE, &value))
			return weft_complain("-S %s: give a stripe size up to 2 GiB, such as 4M",
					     text);
		template->stripe_size = value ?: DEFAULT_STRIPE_SIZE;
		return 0;
	case 'i':
		if (!minus_one && !weft_parse_number(text, WEFT_MAX_INDEX, &value))
			return weft_complain("-i %s: give an OST's index up to %d, or -1 for any",
					     text, WEFT_MAX_INDEX);
		template->first_ost = minus_one ? WEFT_ANY_OST : value;
		return 0;
	case 'o':
		return add_osts(template, text);
	case 'p':
		template->pool = text[0] && strcmp(text, "none") ? text : NULL;
		return 0;
	case 'L':
		template->in_mdt = !strcasecmp(text, "mdt");
		if (!template->in_mdt && strcasecmp(text, "raid0"))
			return weft_complain("-L %s: Weft has only mdt and raid0", text);
		return 0;
	default:
		return begin_component(template, text);
	}
}

void weft_template_init(struct weft_template *template)
{
	*template = (struct weft_template){
		.writer = weft_writer(template->bytes, sizeof(template->bytes)),
		.end = WEFT_EOF,
		.stripe_size = DEFAULT_STRIPE_SIZE,
		.stripe_count = DEFAULT_STRIPE_COUNT,
		.first_ost = WEFT_ANY_OST,
	};
}

int weft_template_add(struct weft_template *template, int flag, const char *value)
{
	int error = apply_flag(template, flag, value);

	template->described = true;
	return error;
}

int weft_template_finish(struct weft_template *template)
{
	const char *fault;

	if (end_component(template))
		return -1;
	fault = weft_layout_fault(template->bytes, template->writer.used);
	return fault ? weft_complain("%s", fault) : 0;
}

void weft_template_imitate(struct weft_template *template, const struct weft_layout *layout)
{
	struct weft_reader reader = weft_reader(layout->bytes, layout->size);
	const struct weft_component *from;

	weft_template_init(template);
	while ((from = weft_next_component(&reader)))
		weft_component_imitate(&template->writer, from, 0);
}
