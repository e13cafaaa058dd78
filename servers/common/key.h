/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a filesystem's key is kept. */
#ifndef WEFT_COMMON_KEY_H
#define WEFT_COMMON_KEY_H

#include <stdint.h>
#include <weft/net.h>

#define WEFT_KEY_DIRECTORY "/etc/weft"
#define WEFT_KEY_SUFFIX ".key"
#define WEFT_KEY_PATH_SIZE (sizeof(WEFT_KEY_DIRECTORY "/" WEFT_KEY_SUFFIX) + WNET_REALM_MAX)

/* The default for @fs. Returns @path. */
const char *weft_key_path(const char *fs, char path[WEFT_KEY_PATH_SIZE]);
/* From @path, or if that is NULL from the default for @fs. Logs the cause of an error. */
int weft_key_load(const char *path, const char *fs, uint8_t key[WNET_KEY_SIZE]);

#endif
