// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs the scripted server on some addresses until its standard input ends. */
#include <stdio.h>

#include "script.h"

int main(int argc, char **argv)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	const char *why = "usage: wnet_script ADDRESS[,ADDRESS]";
	int count = argc == 2 ? wnet_addr_resolve(argv[1], addrs, WNET_MAX_ADDRS, &why) : -1;
	int error = count < 0 ? 0 : script_start(addrs, count);

	if (count < 0 || error) {
		fprintf(stderr, "wnet_script: %s\n", error ? wnet_strerror(error) : why);
		return 1;
	}
	for (int i = 0; i < count; i++) {
		char text[WNET_ADDR_TEXT_SIZE];

		wnet_addr_format(&addrs[i], text);
		printf("%s%c", text, i + 1 < count ? ',' : '\n');
	}
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	script_stop();
	return 0;
}
