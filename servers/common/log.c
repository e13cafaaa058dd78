// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/log.h"

#define MESSAGE_MAX 2048

__printf(1, 0) static void write_line(const char *format, va_list arguments)
{
	char message[MESSAGE_MAX], line[4 * MESSAGE_MAX], *end = line;
	const unsigned char *byte;
	int saved = errno;

	vsnprintf(message, sizeof(message), format, arguments);
	for (byte = (const unsigned char *)message; *byte; byte++) {
		if (*byte < ' ' || *byte == 0x7f)
			end += sprintf(end, "\\x%02x", *byte);
		else
			*end++ = *byte;
	}
	*end = 0;
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
	errno = saved;
}

void weft_log(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
}

int weft_fail(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
	return error;
}

void weft_fatal(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(format, arguments);
	va_end(arguments);
	_exit(EXIT_FAILURE);
}
