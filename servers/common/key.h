/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a filesystem's key is kept. */
#ifndef WEFT_COMMON_KEY_H
#define WEFT_COMMON_KEY_H

#include <stdint.h>
#include <weft/net.h>

#define WEFT_KEY_DIRECTORY "/etc/weft"
#define WEFT_KEY_SUFFIX ".key"

/* From @path, or if that is NULL from the default for @fs. Logs the cause of an error. */
int weft_key_load(const char *path, const char *fs, uint8_t key[WNET_KEY_SIZE]);

#endif
