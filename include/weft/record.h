/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * Messages, layouts and stored values are sequences of records.
 *
 * A record is a header, a fixed part and a tail, padded to 8 bytes. A fixed
 * part grows only at its end, and a reader skips the fields and the record
 * types that it does not know. Buffers are aligned to 8 bytes.
 */
#ifndef WEFT_RECORD_H
#define WEFT_RECORD_H

#include <weft/types.h>

struct weft_record {
	__le16 type;
	__le16 fixed_size; /* a multiple of 8 */
	__le32 tail_size; /* without the padding */
};

#define WEFT_ALIGN(size) (((size_t)(size) + 7) & ~(size_t)7)
#define WEFT_RECORD_SIZE(fixed, tail) (sizeof(struct weft_record) + (fixed) + WEFT_ALIGN(tail))

static inline size_t weft_record_tail_size(const struct weft_record *record)
{
	return le32_to_cpu(record->tail_size);
}

static inline size_t weft_record_size(const struct weft_record *record)
{
	return WEFT_RECORD_SIZE(le16_to_cpu(record->fixed_size), weft_record_tail_size(record));
}

static inline const void *weft_record_tail(const struct weft_record *record)
{
	return (const char *)(record + 1) + le16_to_cpu(record->fixed_size);
}

/* The record whose fixed part this is. */
static inline const struct weft_record *weft_record_of(const void *fixed)
{
	return (const struct weft_record *)fixed - 1;
}

/* The fixed part, or NULL if the record is of another type or too short. */
static inline const void *weft_record_fixed(const struct weft_record *record, unsigned int type,
					    size_t size)
{
	if (le16_to_cpu(record->type) != type || le16_to_cpu(record->fixed_size) < size)
		return NULL;
	return record + 1;
}

struct weft_reader {
	const char *next;
	size_t left; /* not zero after the last record: the bytes are malformed */
};

static inline struct weft_reader weft_reader(const void *buffer, size_t size)
{
	return (struct weft_reader){ .next = buffer, .left = size };
}

/* The next record, which lies wholly inside the buffer, or NULL. */
static inline const struct weft_record *weft_read(struct weft_reader *reader)
{
	const struct weft_record *record = (const void *)reader->next;

	if (reader->left < sizeof(*record) || le16_to_cpu(record->fixed_size) % 8 ||
	    weft_record_tail_size(record) > reader->left || weft_record_size(record) > reader->left)
		return NULL;
	reader->next += weft_record_size(record);
	reader->left -= weft_record_size(record);
	return record;
}

static inline bool weft_records_are_whole(const void *buffer, size_t size)
{
	struct weft_reader reader = weft_reader(buffer, size);

	while (weft_read(&reader))
		;
	return !reader.left;
}

/* The fixed part of the next record of this type; NULL if there is none, or it is too short. */
static inline const void *weft_read_type(struct weft_reader *reader, unsigned int type, size_t size)
{
	const struct weft_record *record;

	while ((record = weft_read(reader)))
		if (le16_to_cpu(record->type) == type)
			return weft_record_fixed(record, type, size);
	return NULL;
}

static inline const void *weft_find(const void *buffer, size_t buffer_size, unsigned int type,
				    size_t size)
{
	struct weft_reader reader = weft_reader(buffer, buffer_size);

	return weft_read_type(&reader, type, size);
}

struct weft_writer {
	char *buffer;
	size_t used, size;
};

static inline struct weft_writer weft_writer(void *buffer, size_t size)
{
	return (struct weft_writer){ .buffer = buffer, .size = size };
}

/*
 * Appends a record and returns its zeroed fixed part, or NULL if there is no
 * room. Without @tail, the caller fills in the bytes after the fixed part.
 */
static inline void *weft_write(struct weft_writer *writer, unsigned int type, size_t fixed_size,
			       const void *tail, size_t tail_size)
{
	size_t size = WEFT_RECORD_SIZE(fixed_size, tail_size);
	struct weft_record *record;
	char *fixed;

	if (size > writer->size - writer->used)
		return NULL;
	record = (void *)(writer->buffer + writer->used);
	fixed = writer->buffer + writer->used + sizeof(*record);
	writer->used += size;
	record->type = cpu_to_le16(type);
	record->fixed_size = cpu_to_le16(fixed_size);
	record->tail_size = cpu_to_le32(tail_size);
	memset(fixed, 0, fixed_size);
	memset(fixed + fixed_size + tail_size, 0, WEFT_ALIGN(tail_size) - tail_size);
	if (tail)
		memcpy(fixed + fixed_size, tail, tail_size);
	return fixed;
}

#endif
