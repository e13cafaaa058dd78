// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/key.h"
#include "servers/common/log.h"

const char *weft_key_path(const char *fs, char path[WEFT_KEY_PATH_SIZE])
{
	snprintf(path, WEFT_KEY_PATH_SIZE, WEFT_KEY_DIRECTORY "/%s" WEFT_KEY_SUFFIX, fs);
	return path;
}

int weft_key_load(const char *path, const char *fs, uint8_t key[WNET_KEY_SIZE])
{
	char usual[WEFT_KEY_PATH_SIZE];
	const char *why;

	weft_key_path(fs, usual);
	if (!wnet_key_read(path ?: usual, key, &why))
		return 0;
	return weft_fail(-ENOKEY, "cannot read the key %s: %s%s", path ?: usual, why,
			 path ? "" : " (weftctl keygen makes one, and --key names another file)");
}
