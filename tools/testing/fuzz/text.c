// SPDX-License-Identifier: GPL-2.0-or-later
/* What people type: addresses, keys, mount sources and options, sizes, layouts and names. */
#include <netdb.h>
#include <stdio.h>

#include "lnetlike/user/wnet.h"
#include "tools/testing/fuzz/fuzz.h"
#include "utils/common/number.h"
#include "utils/common/text.h"
#include "utils/mount/options.h"
#include "utils/mount/source.h"
#include "utils/weft/template.h"

const uint16_t fuzz_goals[] = { 1, 2, 3, 4, 5, 6, 7, 0 }; /* each parser has taken something */

__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

/* No name server is asked. */
int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		       struct addrinfo **found)
{
	struct addrinfo numeric = *hints;

	numeric.ai_flags |= AI_NUMERICHOST;
	return __real_getaddrinfo(host, service, &numeric, found);
}

static char *next_text(void)
{
	char bytes[256] = "";

	fuzz_bytes(bytes, sizeof(bytes) - 1);
	return strdup(bytes);
}

static bool parse_addresses(const char *text)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS], again;
	char shown[WNET_ADDR_TEXT_SIZE];
	const char *why;

	if (wnet_addr_resolve(text, addrs, WNET_MAX_ADDRS, &why) <= 0)
		return false;
	wnet_addr_format(addrs, shown);
	assert(wnet_addr_resolve(shown, &again, 1, &why) == 1 &&
	       !memcmp(addrs, &again, sizeof(again)));
	return true;
}

static bool parse_key(const char *text)
{
	FILE *file = fopen("key", "w");
	uint8_t key[WNET_KEY_SIZE];
	char bytes[256] = "";
	const char *why;

	assert(file);
	fprintf(file, "%s%0*d", text, fuzz_byte() % 65, 0);
	fwrite(bytes, 1, fuzz_bytes(bytes, sizeof(bytes)), file);
	fclose(file);
	return !wnet_key_read("key", key, &why);
}

static bool parse_source(const char *text)
{
	struct weft_source source;

	return !weft_source_parse(&source, text) && !weft_source_resolve(&source, text);
}

static bool parse_options(const char *text)
{
	struct weft_options options;
	bool parsed = !weft_options_parse(&options, text);

	weft_options_free(&options);
	return parsed;
}

static bool parse_size(const char *text)
{
	__u64 limit = ~0ULL >> fuzz_byte() % 64, size;
	bool parsed = weft_parse_size(text, limit, &size);

	assert(!parsed || size <= limit);
	return parsed;
}

static bool parse_layout(const char *text)
{
	static struct weft_template template;
	int error;

	weft_template_init(&template);
	error = weft_template_add(&template, "cSioEpL"[fuzz_byte() % 7], text);
	while (!error && fuzz_has_more()) {
		char *value = next_text();

		error = weft_template_add(&template, "cSioEpL"[fuzz_byte() % 7], value);
		free(value);
	}
	if (error || weft_template_finish(&template))
		return false;
	assert(!weft_layout_fault(template.bytes, template.writer.used));
	return true;
}

static bool escape(const char *text)
{
	char *escaped = weft_escape(text);

	for (const unsigned char *byte = (void *)escaped; *byte; byte++)
		assert(*byte >= ' ' && *byte != 0x7f);
	free(escaped);
	return true;
}

void fuzz_run(void)
{
	static bool (*const parsers[])(const char *text) = {
		parse_addresses, parse_key,    parse_source, parse_options,
		parse_size,	 parse_layout, escape,
	};
	unsigned int choice = fuzz_byte() % (sizeof(parsers) / sizeof(*parsers));
	char *text = next_text();

	if (parsers[choice](text))
		fuzz_reached(1 + choice);
	free(text);
}
