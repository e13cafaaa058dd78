// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/rows.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/address.h"
#include "utils/common/number.h"
#include "utils/common/output.h"
#include "utils/common/text.h"

#define MAX_FIELDS 16
/* Only ASCII, since a terminal obeys some other characters. */
#define JSON_STYLE (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9))

static void dump(json_t *top, size_t flags)
{
	json_dumpf(top, stdout, flags);
	putchar('\n');
	json_decref(top);
}

void weftctl_print_json(json_t *top)
{
	dump(top, JSON_STYLE | JSON_INDENT(2));
}

void weftctl_print_json_line(json_t *top)
{
	dump(top, JSON_STYLE);
}

void weftctl_set_count(json_t *row, const char *key, uint64_t count)
{
	json_object_set_new(row, key, json_integer(MIN(count, INT64_MAX)));
}

void weftctl_set_name(json_t *row, const char *key, const void *name, size_t size)
{
	char *text = weft_must(strndup(name, size));

	if (*text)
		weft_json_set_name(row, key, text);
	free(text);
}

const char *weftctl_format_ip(const uint8_t ip[16], char text[WEFTCTL_IP_TEXT])
{
	return weft_ip_is_v4(ip) ? inet_ntop(AF_INET, ip + 12, text, WEFTCTL_IP_TEXT) :
				   inet_ntop(AF_INET6, ip, text, WEFTCTL_IP_TEXT);
}

static void print_ranges(FILE *out, const json_t *numbers)
{
	for (size_t first = 0, last; first < json_array_size(numbers); first = last + 1) {
		json_int_t start = json_integer_value(json_array_get(numbers, first)), end = start;

		for (last = first; json_integer_value(json_array_get(numbers, last + 1)) == end + 1;
		     last++)
			end++;
		fprintf(out, "%s%lld", first ? "," : "", start);
		if (end > start)
			fprintf(out, "-%lld", end);
	}
}

static void print_cell(FILE *out, const json_t *row, const struct weftctl_field *field)
{
	const json_t *value = json_object_get(row, field->key);
	char size[WEFT_SIZE_TEXT], *name;

	if (!value || json_is_null(value) || (json_is_array(value) && !json_array_size(value))) {
		fputc('-', out);
	} else if (json_is_boolean(value)) {
		fputs(json_is_true(value) ? "yes" : "no", out);
	} else if (field->style == WEFTCTL_RANGES) {
		print_ranges(out, value);
	} else if (field->style == WEFTCTL_SIZE) {
		fputs(weft_format_size(json_number_value(value), size), out);
	} else if (json_is_integer(value)) {
		fprintf(out, "%lld", json_integer_value(value));
	} else if (json_is_real(value)) {
		fprintf(out, "%.1f", json_real_value(value));
	} else if (field->style == WEFTCTL_NAME) {
		name = weft_json_shown_name(row, field->key);
		fputs(name, out);
		free(name);
	} else {
		fputs(json_string_value(value), out);
	}
}

static void add_line(struct libscols_table *table, const json_t *row,
		     const struct weftctl_field *fields)
{
	struct libscols_line *line = weft_must(scols_table_new_line(table, NULL));

	for (size_t at = 0; fields[at].title; at++) {
		size_t size;
		char *text;
		FILE *cell = weft_must(open_memstream(&text, &size));

		print_cell(cell, row, &fields[at]);
		fclose(cell);
		scols_line_refer_data(line, at, text);
	}
}

void weftctl_print_rows(json_t *rows, const struct weftctl_field *fields, bool json)
{
	struct weft_column columns[MAX_FIELDS + 1] = { 0 };
	struct libscols_table *table;

	if (json) {
		weftctl_print_json(json_incref(rows));
		return;
	}
	for (size_t at = 0; at < MAX_FIELDS && fields[at].title; at++) {
		columns[at].title = fields[at].title;
		columns[at].numeric =
			fields[at].style == WEFTCTL_COUNT || fields[at].style == WEFTCTL_SIZE;
	}
	table = weft_table_new(columns);
	for (size_t i = 0; i < json_array_size(rows); i++)
		add_line(table, json_array_get(rows, i), fields);
	weft_table_print(table);
}

void weftctl_print_line(const json_t *row, const struct weftctl_field *fields)
{
	for (; fields->title; fields++) {
		print_cell(stdout, row, fields);
		putchar(fields[1].title ? '\t' : '\n');
	}
}
