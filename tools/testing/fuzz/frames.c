// SPDX-License-Identifier: GPL-2.0-or-later
#include <isa-l/crc.h>
#include <sys/param.h>

#include "tools/testing/fuzz/fuzz.h"

static __le32 checksum(const void *bytes, size_t size)
{
	return cpu_to_le32(size ? ~crc32_iscsi((void *)bytes, size, ~0U) : 0);
}

void fuzz_challenge(struct wnet_challenge *challenge)
{
	challenge->version = cpu_to_le16(WNET_VERSION);
	for (int i = 0; i < WNET_NR_CLASSES; i++)
		challenge->credits[i] = cpu_to_le16(WNET_URGENT_CREDITS);
	challenge->window = cpu_to_le32(WNET_MAX_BULK);
}

void fuzz_frame(struct wnet_frame *frame, void *body, size_t size,
		void (*feed)(const void *bytes, size_t size))
{
	static const char bulk[WNET_MAX_BULK];
	unsigned int liberties = fuzz_byte();
	size_t bulk_size, split;

	if (liberties & 1)
		fuzz_scribble(body, size);
	if (liberties & 2)
		size = fuzz_number() % (WNET_MAX_BODY + 1);
	if (liberties & 4) {
		frame->flags = frame->type == WNET_REQUEST ? fuzz_byte() % 16 : 0;
		frame->bulk_size = cpu_to_le32(fuzz_number());
	}
	bulk_size = MIN(wnet_frame_bulk_sent(frame), sizeof(bulk));
	frame->body_size = cpu_to_le32(size);
	frame->body_crc = checksum(body, size);
	frame->bulk_crc = checksum(bulk, bulk_size);
	if (liberties & 8)
		fuzz_scribble(frame, sizeof(*frame));
	if (liberties != 0xff)
		frame->header_crc = checksum(WNET_FRAME_CHECKED(frame), WNET_FRAME_CHECKED_SIZE);
	split = liberties / 16 * 3;
	feed(frame, split);
	feed((char *)frame + split, sizeof(*frame) - split);
	feed(body, size);
	feed(bulk, bulk_size);
}
