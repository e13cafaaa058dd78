// SPDX-License-Identifier: GPL-2.0-or-later
#include <err.h>
#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "utils/common/text.h"

#define EXIT_NO_MEMORY 2

void *weft_must(void *allocation)
{
	if (!allocation)
		errx(EXIT_NO_MEMORY, "out of memory");
	return allocation;
}

/* Not the user's locale: scripts get the same output everywhere. */
void weft_escape_prepare(void)
{
	static bool prepared;

	if (prepared)
		return;
	setlocale(LC_CTYPE, "C.UTF-8");
	prepared = true;
}

char *weft_escape(const char *text)
{
	size_t left = strlen(text);
	char *escaped = weft_must(malloc(4 * left + 1));
	char *out = escaped;

	weft_escape_prepare();
	while (left) {
		mbstate_t state = {};
		wchar_t wide;
		size_t size = mbrtowc(&wide, text, left, &state);

		if (size > left || !iswprint(wide)) {
			out += sprintf(out, "\\x%02x", (unsigned char)*text);
			size = 1;
		} else if (wide == L'\\') {
			out = stpcpy(out, "\\\\");
		} else {
			out = mempcpy(out, text, size);
		}
		text += size;
		left -= size;
	}
	*out = '\0';
	return escaped;
}

int weft_complain(const char *format, ...)
{
	char *message, *escaped;
	va_list args;

	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	va_end(args);
	escaped = weft_escape(weft_must(message));
	warnx("%s", escaped);
	free(escaped);
	free(message);
	return -1;
}
