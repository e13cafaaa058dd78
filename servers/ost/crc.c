// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/crc.h"

#include <isa-l/crc.h>

/* What a block of zeros makes of each byte of a CRC. That is linear, so the four add up. */
static uint32_t after_block[4][256];

__attribute__((constructor)) static void fill_table(void)
{
	static unsigned char zeros[WEFT_BLOCK];

	for (unsigned int place = 0; place < 4; place++)
		for (uint32_t byte = 1; byte < 256; byte++)
			after_block[place][byte] =
				byte & (byte - 1) ?
					after_block[place][byte & (byte - 1)] ^
						after_block[place][byte & -byte] :
					crc32_iscsi(zeros, WEFT_BLOCK, byte << 8 * place);
}

uint32_t weft_crc_extend(uint32_t crc, const void *bytes, size_t size)
{
	return size ? ~crc32_iscsi((unsigned char *)bytes, size, ~crc) : crc;
}

uint32_t weft_crc_join(uint32_t crc, uint32_t block_crc)
{
	return after_block[0][crc & 255] ^ after_block[1][crc >> 8 & 255] ^
	       after_block[2][crc >> 16 & 255] ^ after_block[3][crc >> 24] ^ block_crc;
}
