// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/ost/fence.h"

/* Allocated ahead, because a full OST that could not fence would hold up the whole MDT. */
#define RESERVE (64 << 10)

/* No entry crosses a sector, so a power cut leaves each one whole, or zeros. */
struct stored_fence {
	__le64 session;
	__le64 complement;
};

struct fence {
	struct weft_hash_node node;
	bool stored;
};

static struct fence *add(struct weft_fences *fences, uint64_t session)
{
	struct weft_hash_node *node = weft_hash_find(&fences->table, session);
	struct fence *fence;

	if (node)
		return container_of(node, struct fence, node);
	fence = weft_alloc(sizeof(*fence));
	weft_hash_add(&fences->table, &fence->node, session);
	return fence;
}

static void release(struct weft_hash_node *node)
{
	free(container_of(node, struct fence, node));
}

/* Zero after the last. */
static uint64_t next_session(struct weft_reader *reader)
{
	const struct weft_fence *fence = weft_read_type(reader, WEFT_REC_FENCE, sizeof(*fence));

	return fence ? le64_to_cpu(fence->session) : 0;
}

static bool is_drained(const struct weft_fences *fences, const struct wnet_incoming *incoming)
{
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	uint64_t session;

	while ((session = next_session(&reader)))
		if (weft_ost_session_is_busy(fences->sessions, session))
			return false;
	return true;
}

void weft_fences_answer_drained(struct weft_fences *fences)
{
	struct wnet_incoming **link = &fences->draining, *incoming;

	while ((incoming = *link)) {
		if (is_drained(fences, incoming)) {
			*link = incoming->next;
			wnet_reply(incoming, 0, NULL, 0, 0);
		} else {
			link = &incoming->next;
		}
	}
}

static void drain(struct weft_fences *fences, struct wnet_incoming *incoming)
{
	incoming->next = fences->draining;
	fences->draining = incoming;
	weft_fences_answer_drained(fences);
}

/* After a failure the next attempt writes the same place again, so its sync counts. */
static int append(struct weft_io *io)
{
	struct weft_io write = *io;

	write.kind = WEFT_IO_WRITE;
	weft_io_perform(&write);
	if (write.error)
		return write.error;
	fallocate(io->fd, FALLOC_FL_KEEP_SIZE, io->offset + io->size, RESERVE);
	return fdatasync(io->fd) ? -errno : 0;
}

static void store_next(struct weft_fences *fences);

static void appended(struct weft_io *io)
{
	struct weft_fences *fences = container_of(io, struct weft_fences, io);
	const struct stored_fence *entries = (const void *)io->buffer;
	struct wnet_incoming *incoming = fences->storing;
	size_t i;

	fences->storing = NULL;
	if (io->error == -WEFT_ENOTARGET) {
		wnet_reply(incoming, io->error, NULL, 0, 0);
	} else if (io->error) {
		weft_log("%s: cannot store a fence: %s", fences->name, strerror(-io->error));
		wnet_reply(incoming, io->error == -ENOSPC ? -ENOSPC : -EIO, NULL, 0, 0);
	} else {
		for (i = 0; i < io->size / sizeof(*entries); i++)
			add(fences, le64_to_cpu(entries[i].session))->stored = true;
		fences->end += io->size;
		drain(fences, incoming);
	}
	free(io->buffer);
	store_next(fences);
}

static void store(struct weft_fences *fences, struct wnet_incoming *incoming)
{
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	struct stored_fence *entries = weft_alloc(incoming->body_size);
	uint64_t session;
	size_t count = 0;

	static_assert(sizeof(*entries) <= WEFT_RECORD_SIZE(sizeof(struct weft_fence), 0), "room");
	while ((session = next_session(&reader)))
		if (!add(fences, session)->stored)
			entries[count++] = (struct stored_fence){ cpu_to_le64(session),
								  cpu_to_le64(~session) };
	if (!count) {
		free(entries);
		drain(fences, incoming);
		return;
	}
	fences->storing = incoming;
	fences->io = (struct weft_io){
		.fd = fences->fd,
		.buffer = (char *)entries,
		.size = count * sizeof(*entries),
		.offset = fences->end,
		.call = append,
		.done = appended,
	};
	if (fences->relay)
		weft_relay_write(fences->relay, WEFT_OWN_FENCES,
				 &(struct weft_piece){ entries, fences->io.size, fences->end }, 1,
				 &fences->io);
	else
		weft_disk_submit(fences->disk, &fences->io);
}

static void store_next(struct weft_fences *fences)
{
	struct wnet_incoming *incoming;

	while (!fences->storing && (incoming = fences->to_store)) {
		fences->to_store = incoming->next;
		store(fences, incoming);
	}
}

void weft_fences_request(struct weft_fences *fences, struct wnet_incoming *incoming)
{
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	uint64_t session;

	while ((session = next_session(&reader)))
		add(fences, session);
	incoming->next = fences->to_store;
	fences->to_store = incoming;
	store_next(fences);
}

static int open_file(const char *directory, int flags)
{
	char *path = weft_path(directory, WEFT_FENCE_FILE);
	int fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);

	if (fd < 0)
		fd = weft_fail(-errno, "cannot open %s: %m", path);
	free(path);
	return fd;
}

int weft_fences_format(const char *path)
{
	int fd = open_file(path, O_CREAT | O_EXCL), error = 0;

	if (fd < 0)
		return fd;
	fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, RESERVE);
	if (fsync(fd))
		error = weft_fail(-errno, "cannot format %s: %m", path);
	close(fd);
	return error;
}

static int load(struct weft_fences *fences, const char *path)
{
	struct stored_fence entries[256];
	ssize_t size;
	size_t i;

	while ((size = pread(fences->fd, entries, sizeof(entries), fences->end)) >=
	       (ssize_t)sizeof(*entries)) {
		for (i = 0; i < size / sizeof(*entries); i++, fences->end += sizeof(*entries)) {
			uint64_t session = le64_to_cpu(entries[i].session);
			uint64_t complement = le64_to_cpu(entries[i].complement);

			if (session && complement == ~session)
				add(fences, session)->stored = true;
			else if (session || complement)
				return weft_fail(-EUCLEAN, "%s/%s is damaged at byte %zu", path,
						 WEFT_FENCE_FILE, (size_t)fences->end);
		}
	}
	return size < 0 ? weft_fail(-errno, "cannot read %s/%s: %m", path, WEFT_FENCE_FILE) : 0;
}

int weft_fences_open(struct weft_fences *fences, const char *path, const char *name,
		     struct weft_disk *disk, const struct weft_ost_sessions *sessions)
{
	int error;

	*fences = (struct weft_fences){ .name = name, .disk = disk, .sessions = sessions };
	fences->fd = open_file(path, 0);
	if (fences->fd < 0)
		return fences->fd;
	error = load(fences, path);
	if (error)
		weft_fences_close(fences);
	return error;
}

void weft_fences_close(struct weft_fences *fences)
{
	weft_hash_clear(&fences->table, release);
	close(fences->fd);
}
