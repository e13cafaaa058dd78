// SPDX-License-Identifier: GPL-2.0-or-later
/* Key files, as editors, shells and copies between systems leave them. */
#include <ctype.h>
#include <stdio.h>

#include "wnet.h"

#define MAX_FILE 4096
#define DIGITS (2 * WNET_KEY_SIZE)

struct encoding {
	const char *mark;
	size_t width; /* of a character, in bytes */
	size_t low; /* which of those holds an ASCII character */
};

static const struct encoding *encoding_of(const char *text, size_t size)
{
	static const struct encoding encodings[] = {
		{ "\xef\xbb\xbf", 1, 0 },
		{ "\xff\xfe", 2, 0 },
		{ "\xfe\xff", 2, 1 },
		{ "", 1, 0 },
	};
	const struct encoding *encoding = encodings;

	while (size < strlen(encoding->mark) ||
	       memcmp(text, encoding->mark, strlen(encoding->mark)))
		encoding++;
	return encoding;
}

static const char *decode(const char *text, size_t size, uint8_t key[WNET_KEY_SIZE])
{
	const struct encoding *encoding = encoding_of(text, size);
	unsigned int digits = 0;

	for (size_t at = strlen(encoding->mark); at + encoding->width <= size;
	     at += encoding->width) {
		int c = (unsigned char)text[at + encoding->low];

		if (encoding->width == 2 && text[at + !encoding->low])
			c = '?';
		if (isspace(c))
			continue;
		if (!isxdigit(c))
			return "a key is 64 hexadecimal digits, and this file has other characters";
		if (digits == DIGITS)
			return "a key is 64 hexadecimal digits, and this file has more";
		c = isdigit(c) ? c - '0' : tolower(c) - 'a' + 10;
		key[digits / 2] = digits % 2 ? key[digits / 2] | c : c << 4;
		digits++;
	}
	if (!digits)
		return "the file is empty; weftctl keygen makes a key";
	return digits < DIGITS ? "a key is 64 hexadecimal digits, and this file has fewer" : NULL;
}

int wnet_key_read(const char *path, uint8_t key[WNET_KEY_SIZE], const char **why)
{
	FILE *file = fopen(path, "re");
	char text[MAX_FILE + 1];
	size_t size;
	int error;

	if (!file) {
		error = errno;
		*why = strerror(error);
		return -error;
	}
	setbuf(file, NULL);
	size = fread(text, 1, sizeof(text), file);
	error = ferror(file) ? errno : 0;
	fclose(file);
	if (error)
		*why = strerror(error);
	else if (size > MAX_FILE)
		*why = "a key is 64 hexadecimal digits, and this file is far larger";
	else
		*why = decode(text, size, key);
	explicit_bzero(text, sizeof(text));
	if (error)
		return -error;
	return *why ? -EINVAL : 0;
}
