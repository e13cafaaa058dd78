// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "servers/common/target.h"

#define MAX_DISK_RESERVE (128 << 20)

void weft_target_name(uint32_t target, char name[WEFT_TARGET_NAME_SIZE])
{
	unsigned int kind = WEFT_TARGET_KIND(target), index = WEFT_TARGET_INDEX(target);
	const char *text = kind == WEFT_MGT ? "MGT" : kind == WEFT_MDT ? "MDT" : "OST";

	if (kind < WEFT_MGT || kind > WEFT_OST)
		snprintf(name, WEFT_TARGET_NAME_SIZE, "%#x", target);
	else if (kind == WEFT_MGT || index == WEFT_ANY_INDEX)
		snprintf(name, WEFT_TARGET_NAME_SIZE, "%s", text);
	else
		snprintf(name, WEFT_TARGET_NAME_SIZE, "%s%u", text, index);
}

const struct weft_caller *weft_request_caller(const struct wnet_incoming *incoming)
{
	if (!incoming->body_size || !weft_records_are_whole(incoming->body, incoming->body_size))
		return NULL;
	return weft_record_fixed(incoming->body, WEFT_REC_CALLER, sizeof(struct weft_caller));
}

void weft_caller_job(const struct weft_caller *caller, uint8_t job[WEFT_JOB_MAX])
{
	const struct weft_record *record = weft_record_of(caller);
	const char *name = weft_record_tail(record);

	memset(job, 0, WEFT_JOB_MAX);
	memcpy(job, name, strnlen(name, MIN(weft_record_tail_size(record), WEFT_JOB_MAX)));
}

uint64_t weft_disk_reserve(uint64_t disk_bytes)
{
	return MIN(disk_bytes / 16, MAX_DISK_RESERVE);
}

void weft_reply_record(struct wnet_incoming *incoming, unsigned int type, const void *fixed,
		       size_t size, size_t bulk_size)
{
	__u64 body[32];
	struct weft_writer writer = weft_writer(body, sizeof(body));

	memcpy(weft_write(&writer, type, size, NULL, 0), fixed, size);
	wnet_reply(incoming, 0, body, writer.used, bulk_size);
}

void weft_reply_space(struct wnet_incoming *incoming, const char *path)
{
	__u64 reply[WEFT_RECORD_SIZE(sizeof(struct weft_space), 0) / 8];
	struct weft_writer writer = weft_writer(reply, sizeof(reply));
	struct weft_space *space;
	uint64_t available, reserve;
	struct statvfs disk;

	if (statvfs(path, &disk)) {
		wnet_reply(incoming, -EIO, NULL, 0, 0);
		return;
	}
	available = (uint64_t)disk.f_bavail * disk.f_frsize;
	reserve = weft_disk_reserve((uint64_t)disk.f_blocks * disk.f_frsize);
	space = weft_write(&writer, WEFT_REC_SPACE, sizeof(*space), NULL, 0);
	space->bytes = cpu_to_le64((__u64)disk.f_blocks * disk.f_frsize);
	space->bytes_free = cpu_to_le64((__u64)disk.f_bfree * disk.f_frsize);
	space->bytes_available = cpu_to_le64(available - MIN(available, reserve));
	space->inodes = cpu_to_le64(disk.f_files);
	space->inodes_free = cpu_to_le64(disk.f_ffree);
	wnet_reply(incoming, 0, reply, writer.used, 0);
}
