/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory, time and threads. */
#ifndef WEFT_COMMON_BASE_H
#define WEFT_COMMON_BASE_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#ifndef container_of
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#endif
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

#define WEFT_NEVER UINT64_MAX

/* These end the process when resources run out: all that was acknowledged is on disk. */
void *weft_alloc(size_t size); /* zeroed */
void *weft_realloc(void *memory, size_t count, size_t size);
void *weft_memdup(const void *bytes, size_t size);
char *weft_path(const char *directory, const char *name);
pthread_t weft_start_thread(const char *name, void *(*run)(void *context), void *context);
int weft_doorbell(void); /* an eventfd */

void weft_raise_file_limit(void);
uint64_t weft_now_ms(void); /* monotonic */
uint64_t weft_clock_ns(clockid_t clock);
void weft_random(void *bytes, size_t size);

#endif
