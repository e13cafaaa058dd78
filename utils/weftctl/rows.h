/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A report is made as JSON objects, and its table is drawn from those. */
#ifndef WEFTCTL_ROWS_H
#define WEFTCTL_ROWS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define WEFTCTL_IP_TEXT 48

enum weftctl_style {
	WEFTCTL_TEXT, /* safe to print as it is */
	WEFTCTL_NAME, /* from weft_json_set_name() */
	WEFTCTL_COUNT,
	WEFTCTL_SIZE,
	WEFTCTL_RANGES, /* an array of rising numbers */
};

struct weftctl_field {
	const char *title; /* NULL after the last */
	const char *key;
	enum weftctl_style style;
};

/* Prints @top, and frees it. */
void weftctl_print_json(json_t *top);
/* Likewise on one line, for output that goes on and on. */
void weftctl_print_json_line(json_t *top);
/* As JSON, or as a table in which what a row lacks is a dash. */
void weftctl_print_rows(json_t *rows, const struct weftctl_field *fields, bool json);
/* One row, with tabs between the fields. */
void weftctl_print_line(const json_t *row, const struct weftctl_field *fields);

void weftctl_set_count(json_t *row, const char *key, uint64_t count);
/* From up to @size bytes, which need no NUL. An empty name is left out. */
void weftctl_set_name(json_t *row, const char *key, const void *name, size_t size);

/* Returns @text. */
const char *weftctl_format_ip(const uint8_t ip[16], char text[WEFTCTL_IP_TEXT]);

#endif
