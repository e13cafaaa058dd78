/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the libFuzzer targets share. An input is a program that builds messages, in which most
 * fields are zero or right unless it says otherwise. So short inputs reach far, and any bytes can
 * still be made. Past its end an input reads as zeros.
 */
#ifndef TESTING_FUZZ_H
#define TESTING_FUZZ_H

#include <stdint.h>
#include <stdlib.h>
#include <weft/frame.h>
#include <weft/wire.h>

#define FUZZ_GOALS 512
#define FUZZ_CHOICE(array) ((array)[fuzz_byte() % (sizeof(array) / sizeof(*(array)))])

/* Each target has these two. The corpus has to reach every goal, such as an opcode's success. */
void fuzz_run(void);
extern const uint16_t fuzz_goals[]; /* up to a zero */

void fuzz_reached(unsigned int goal);
bool fuzz_has_more(void);
uint8_t fuzz_byte(void);
/* Mostly small, or near a border. */
uint32_t fuzz_number(void);
/* Up to 255 bytes, and no more than @room. Returns how many. */
size_t fuzz_bytes(void *bytes, size_t room);
/* Overwrites some of its 32-bit words. */
void fuzz_scribble(void *bytes, size_t size);
/* A copy to free of just this size, so that ASan sees a read past its end. */
void *fuzz_exact(const void *bytes, size_t size);
/* Reads all of it. */
void fuzz_touch(const void *bytes, size_t size);

/* records.c. These add what fits. */
void *fuzz_record(struct weft_writer *writer, unsigned int type);
void fuzz_records(struct weft_writer *writer);
/* What an MDT might store. Returns the size of the key, which has room for 24 bytes. */
size_t fuzz_stored(char *key, struct weft_writer *value);
void fuzz_entries(struct weft_writer *writer);
/* Now and then, breaks the records' framing. */
void fuzz_damage(struct weft_writer *writer);

/* settings.c. Needs room for the head. Its rings open with keys of zeros after a 0 or a 1. */
void fuzz_settings(struct weft_writer *writer, uint64_t version);

/* frames.c. Completes a frame that has its type and its body, and hands it over in pieces. */
void fuzz_frame(struct wnet_frame *frame, void *body, size_t size,
		void (*feed)(const void *bytes, size_t size));
void fuzz_challenge(struct wnet_challenge *challenge);

#endif
