// SPDX-License-Identifier: GPL-2.0-or-later
#include <err.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "tools/testing/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const uint8_t *next, *end;
static uint8_t reached[FUZZ_GOALS] __attribute__((section("__libfuzzer_extra_counters")));

void fuzz_reached(unsigned int goal)
{
	reached[goal % FUZZ_GOALS] = 1;
}

bool fuzz_has_more(void)
{
	return next < end;
}

uint8_t fuzz_byte(void)
{
	return fuzz_has_more() ? *next++ : 0;
}

uint32_t fuzz_number(void)
{
	static const uint32_t borders[] = {
		0x100,	    0x1000,	0x4002,	    0xffff,  0x10000, 0x10001, 0x100000, 0x800000,
		0x7fffffff, 0x80000000, 0xffffffff, S_IFREG, S_IFDIR, S_IFLNK, 0x20000,	 0x30000,
	};
	uint32_t number = fuzz_byte();

	if (number < 0xd0)
		return number < 0x80 ? number % 8 : number - 0x78;
	if (number < 0xf0)
		return borders[number % 16];
	for (int i = 0; i < 4; i++)
		number = number >> 8 | (uint32_t)fuzz_byte() << 24;
	return number;
}

size_t fuzz_bytes(void *bytes, size_t room)
{
	size_t size = fuzz_byte();

	size = MIN(MIN(size, room), (size_t)(end - next));
	if (size)
		memcpy(bytes, next, size);
	next += size;
	return size;
}

void fuzz_scribble(void *bytes, size_t size)
{
	for (int count = fuzz_byte() % 8; count && size >= 4; count--) {
		size_t word = fuzz_byte() % (size / 4);
		__le32 number = cpu_to_le32(fuzz_number());

		memcpy((char *)bytes + 4 * word, &number, sizeof(number));
	}
}

void *fuzz_exact(const void *bytes, size_t size)
{
	void *copy = malloc(size);

	assert(copy);
	return size ? memcpy(copy, bytes, size) : copy;
}

void fuzz_touch(const void *bytes, size_t size)
{
	void *copy = fuzz_exact(bytes, size);

	asm volatile("" : : "r"(copy) : "memory"); /* or the copy would be optimised away */
	free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	next = data;
	end = data + size;
	fuzz_run();
	return 0;
}

#ifndef WEFT_LIBFUZZER
/* Replays the files, and needs no clang. */
int main(int argc, char **argv)
{
	static uint8_t data[1 << 16];
	int missed = 0;

	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "r");

		if (!file) {
			warn("%s", argv[i]);
			return 2;
		}
		LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof(data), file));
		fclose(file);
	}
	for (const uint16_t *goal = fuzz_goals; *goal; goal++) {
		if (!reached[*goal]) {
			warnx("no input reaches goal %#x", *goal);
			missed = 1;
		}
	}
	return missed;
}
#endif
