/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRC32C of bulk, taken block by block and joined, so that each byte is read once. */
#ifndef WEFT_OST_CRC_H
#define WEFT_OST_CRC_H

#include <stddef.h>
#include <stdint.h>

#define WEFT_BLOCK 4096

/* Goes on from @crc, which is zero for no bytes. */
uint32_t weft_crc_extend(uint32_t crc, const void *bytes, size_t size);
/* The same for a whole block that has @block_crc. */
uint32_t weft_crc_join(uint32_t crc, uint32_t block_crc);

#endif
