// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "utils/common/text.h"
#include "utils/common/output.h"

static bool array_is_open;

struct libscols_table *weft_table_new(const struct weft_column *columns)
{
	struct libscols_table *table = weft_must(scols_new_table());

	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_enable_noencoding(table, true); /* weft_escape() has done that */
	for (; columns->title; columns++)
		weft_must(scols_table_new_column(table, columns->title, 0,
						 columns->numeric ? SCOLS_FL_RIGHT : 0));
	return table;
}

void weft_table_set(struct libscols_line *line, size_t column, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	scols_line_refer_data(line, column, weft_escape(weft_must(text)));
	free(text);
}

void weft_table_print(struct libscols_table *table)
{
	scols_print_table(table);
	scols_unref_table(table);
}

static char *hex_key(const char *key)
{
	char *text;

	return weft_must(asprintf(&text, "%s_hex", key) < 0 ? NULL : text);
}

void weft_json_set_name(json_t *object, const char *key, const char *name)
{
	char *escaped, *hex, *other_key;

	if (!json_object_set_new(object, key, json_string(name)))
		return;
	escaped = weft_escape(name);
	other_key = hex_key(key);
	hex = weft_must(calloc(2, strlen(name) + 1));
	for (size_t i = 0; name[i]; i++)
		sprintf(hex + 2 * i, "%02x", (unsigned char)name[i]);
	json_object_set_new(object, key, weft_must(json_string(escaped)));
	json_object_set_new(object, other_key, weft_must(json_string(hex)));
	free(other_key);
	free(escaped);
	free(hex);
}

char *weft_json_shown_name(const json_t *object, const char *key)
{
	const char *name = json_string_value(json_object_get(object, key));
	char *other_key = hex_key(key);
	bool is_escaped = json_object_get(object, other_key);

	free(other_key);
	return is_escaped ? weft_must(strdup(name)) : weft_escape(name);
}

json_t *weft_json_for_path(const char *path)
{
	json_t *object = weft_must(json_object());

	weft_json_set_name(object, "path", path);
	return object;
}

void weft_json_print(json_t *element)
{
	fputs(array_is_open ? ",\n" : "[\n", stdout);
	array_is_open = true;
	json_dumpf(element, stdout, JSON_ENSURE_ASCII);
	json_decref(element);
}

void weft_json_end(void)
{
	puts(array_is_open ? "\n]" : "[]");
}
