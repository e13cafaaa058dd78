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

json_t *weft_json_for_path(const char *path)
{
	json_t *object = json_pack("{s:s}", "path", path);
	char *escaped, *hex;
	size_t i;

	if (object)
		return object;
	escaped = weft_escape(path);
	hex = weft_must(calloc(2, strlen(path) + 1));
	for (i = 0; path[i]; i++)
		sprintf(hex + 2 * i, "%02x", (unsigned char)path[i]);
	object = json_pack("{s:s, s:s}", "path", escaped, "path_hex", hex);
	free(escaped);
	free(hex);
	return weft_must(object);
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
