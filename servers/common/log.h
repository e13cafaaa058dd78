/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages for the administrator: one line each on standard error, with control bytes escaped. */
#ifndef WEFT_COMMON_LOG_H
#define WEFT_COMMON_LOG_H

#include <stddef.h>

#define __printf(text, arguments) __attribute__((format(printf, text, arguments)))

/* From any thread. Keeps errno. */
__printf(1, 2) void weft_log(const char *format, ...);
/* Logs and returns @error, so that the function which knows the cause also reports it. */
__printf(2, 3) int weft_fail(int error, const char *format, ...);
/* Logs and exits at once. For when going on could lose data, as after a failed commit. */
__printf(1, 2) _Noreturn void weft_fatal(const char *format, ...);

#endif
