/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text that may hold any bytes, such as file names, made safe to print. */
#ifndef WEFT_UTILS_TEXT_H
#define WEFT_UTILS_TEXT_H

/* Ends the program if an allocation has failed, and otherwise returns it. */
void *weft_must(void *allocation);

/* A copy to free: printable UTF-8 as it is, a backslash doubled, any other byte as \xNN. */
char *weft_escape(const char *text);
/* It sets the locale at its first call. A program with threads does that ahead, with this. */
void weft_escape_prepare(void);

/* Prints one escaped line on standard error, after the program's name. Returns -1. */
int weft_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
