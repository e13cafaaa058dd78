/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables and JSON on standard output. */
#ifndef WEFT_OUTPUT_H
#define WEFT_OUTPUT_H

#include <jansson.h>
#include <libsmartcols.h>
#include <stdbool.h>

struct weft_column {
	const char *title; /* NULL after the last column */
	bool numeric;
};

struct libscols_table *weft_table_new(const struct weft_column *columns);
void weft_table_set(struct libscols_line *line, size_t column, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Prints the table, never cut to a terminal's width, and frees it. */
void weft_table_print(struct libscols_table *table);

/* A name that is not UTF-8 is escaped, and KEY_hex has its bytes. */
void weft_json_set_name(json_t *object, const char *key, const char *name);
/* Such a name, as weft_escape() gives it. */
char *weft_json_shown_name(const json_t *object, const char *key);
/* An object with such a name as its "path". */
json_t *weft_json_for_path(const char *path);
/* The output is one array, printed as it grows. This prints an element and frees it. */
void weft_json_print(json_t *element);
void weft_json_end(void);

#endif
