// SPDX-License-Identifier: GPL-2.0-or-later
/* Addresses and key files, as people write them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "lnetlike/user/wnet.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LOW "000102030405060708090a0b0c0d0e0f"
#define HIGH "101112131415161718191a1b1c1d1e1f"

static void addresses_are_read(void **state)
{
	static const char *const cases[][2] = {
		{ "192.0.2.1", "192.0.2.1:7988@tcp" },
		{ "192.0.2.1:65535@RDMA", "192.0.2.1:65535@rdma" },
		{ "0.0.0.0:0@tcp", "0.0.0.0:0@tcp" },
		{ "[2001:DB8:0::1]@rdma", "[2001:db8::1]:7988@rdma" },
		{ "[::1]:80", "[::1]:80@tcp" },
		{ "[::ffff:192.0.2.1]", "192.0.2.1:7988@tcp" },
		{ "localhost:9", "127.0.0.1:9@tcp" },
	};
	char text[WNET_ADDR_TEXT_SIZE];
	struct wnet_addr addrs[2];
	const char *why;

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(wnet_addr_resolve(cases[i][0], addrs, 1, &why), 1);
		wnet_addr_format(addrs, text);
		assert_string_equal(text, cases[i][1]);
	}
	assert_int_equal(wnet_addr_resolve("192.0.2.1,[::1]:5", addrs, 2, &why), 2);
	wnet_addr_format(&addrs[1], text);
	assert_string_equal(text, "[::1]:5@tcp");
}

static void bad_addresses_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "", "missing" },
		{ "192.0.2.1,", "missing" },
		{ ":80", "missing" },
		{ "192.0.2", "IPv4" },
		{ "192.0.2.256", "IPv4" },
		{ "192.0.2.1:", "port" },
		{ "192.0.2.1:65536", "port" },
		{ "192.0.2.1:4294967297", "port" },
		{ "192.0.2.1:-1", "port" },
		{ "192.0.2.1@o2ib", "tcp or rdma" },
		{ "192.0.2.1@", "tcp or rdma" },
		{ "2001:db8::1", "brackets" },
		{ "[2001:db8::1", "]" },
		{ "[", "]" },
		{ "[192.0.2.1]", "IPv6" },
		{ "[::1],[::2],[::3]", "too many" },
	};
	char long_name[1000] = { 0 };
	struct wnet_addr addrs[2];
	const char *why;

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(wnet_addr_resolve(cases[i][0], addrs, 2, &why), -EINVAL);
		if (!strstr(why, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], why);
	}
	memset(long_name, 'a', sizeof(long_name) - 1);
	assert_int_equal(wnet_addr_resolve(long_name, addrs, 2, &why), -EINVAL);
}

/* Returns the complaint, or NULL after checking the key. */
static const char *read_key(const char *text, size_t size)
{
	int fd = memfd_create("key", 0), error;
	uint8_t key[WNET_KEY_SIZE];
	const char *why;
	char path[32];

	assert_int_equal(write(fd, text, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	error = wnet_key_read(path, key, &why);
	close(fd);
	if (error)
		return why;
	for (int i = 0; i < WNET_KEY_SIZE; i++)
		assert_int_equal(key[i], i);
	return NULL;
}

static void keys_are_read_as_saved(void **state)
{
	static const char *const cases[] = {
		LOW HIGH,
		LOW HIGH "\n",
		"\xef\xbb\xbf" LOW HIGH "\r\n",
		"\n\n  " LOW "\r\n\t" HIGH "\x20\n\n",
		"000102030405060708090A0B0C0D0E0F" HIGH,
	};
	const char *text = LOW HIGH "\r\n";

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_null(read_key(cases[i], strlen(cases[i])));
	for (int big = 0; big < 2; big++) {
		char utf16[200] = { big ? '\xfe' : '\xff', big ? '\xff' : '\xfe' };

		for (size_t i = 0; text[i]; i++)
			utf16[2 + 2 * i + big] = text[i];
		assert_null(read_key(utf16, 2 + 2 * strlen(text)));
	}
}

static void bad_keys_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ "\r\n", "empty" },
		{ LOW, "fewer" },
		{ LOW HIGH "0", "more" },
		{ "0x" LOW HIGH, "other characters" },
	};
	uint8_t key[WNET_KEY_SIZE];
	const char *why;

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_non_null(strstr(read_key(cases[i][0], strlen(cases[i][0])), cases[i][1]));
	assert_int_equal(wnet_key_read("/dev/zero", key, &why), -EINVAL);
	assert_int_equal(wnet_key_read("/", key, &why), -EISDIR);
	assert_int_equal(wnet_key_read("/proc/self/no.key", key, &why), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_read),
		cmocka_unit_test(bad_addresses_are_explained),
		cmocka_unit_test(keys_are_read_as_saved),
		cmocka_unit_test(bad_keys_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
