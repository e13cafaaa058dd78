// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/ost/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/label.h"
#include "servers/common/log.h"

/* One sector, so a power cut leaves it old or new. All zeros if it is unused. */
struct stored_page {
	__le64 session;
	__le64 complement;
	__le64 marks[WEFT_EARLY_SLOTS];
};

static_assert(sizeof(struct stored_page) == 512, "disk format");

struct placed_page {
	uint64_t offset;
	struct stored_page stored;
};

struct weft_ledger_page {
	struct weft_hash_node node; /* the key is its session */

	TAILQ_ENTRY(weft_ledger_page) unused_link;
	SLIST_ENTRY(weft_ledger_page) dirty_link;
	bool dirty, awaited;
	struct placed_page placed;
};

static struct weft_ledger_page *page_of(struct weft_hash_node *node)
{
	return node ? container_of(node, struct weft_ledger_page, node) : NULL;
}

static struct weft_ledger_page *new_page(struct weft_ledger *ledger)
{
	struct weft_ledger_page *page = weft_alloc(sizeof(*page));

	page->placed.offset = ledger->nr_pages++ * sizeof(struct stored_page);
	return page;
}

static int write_pages(struct weft_io *io)
{
	struct placed_page *pages = (void *)io->buffer;

	for (size_t i = 0; i < io->size; i++) {
		struct weft_io write = {
			.kind = WEFT_IO_WRITE,
			.fd = io->fd,
			.buffer = (char *)&pages[i].stored,
			.size = sizeof(pages[i].stored),
			.offset = pages[i].offset,
		};

		weft_io_perform(&write);
		if (write.error)
			return write.error;
	}
	return fdatasync(io->fd) ? -errno : 0;
}

static void pages_written(struct weft_io *io);

static void relay_pages(struct weft_ledger *ledger)
{
	struct placed_page *pages = (void *)ledger->io.buffer;
	struct weft_piece *pieces = weft_realloc(NULL, ledger->io.size, sizeof(*pieces));

	for (size_t i = 0; i < ledger->io.size; i++)
		pieces[i] = (struct weft_piece){ &pages[i].stored, sizeof(pages[i].stored),
						 pages[i].offset };
	weft_relay_write(ledger->relay, WEFT_OWN_LEDGER, pieces, ledger->io.size, &ledger->io);
	free(pieces);
}

static void start_writing(struct weft_ledger *ledger)
{
	struct placed_page *copies = weft_realloc(NULL, ledger->nr_dirty, sizeof(*copies));
	struct weft_ledger_page *page;

	ledger->io = (struct weft_io){
		.fd = ledger->fd,
		.buffer = (char *)copies,
		.size = ledger->nr_dirty,
		.call = write_pages,
		.done = pages_written,
	};
	while ((page = SLIST_FIRST(&ledger->dirty))) {
		SLIST_REMOVE_HEAD(&ledger->dirty, dirty_link);
		page->dirty = false;
		*copies++ = page->placed;
	}
	ledger->nr_dirty = 0;
	ledger->writing = true;
	STAILQ_CONCAT(&ledger->covered, &ledger->waiting);
	if (ledger->relay)
		relay_pages(ledger);
	else
		weft_disk_submit(ledger->disk, &ledger->io);
}

static void pages_written(struct weft_io *io)
{
	struct weft_ledger *ledger = container_of(io, struct weft_ledger, io);
	struct weft_io_queue ended = STAILQ_HEAD_INITIALIZER(ended);
	struct weft_io *waiter;

	if (io->error && io->error != -WEFT_ENOTARGET && !ledger->error)
		weft_log("%s: cannot write the ledger: %s; shared files now wait for each sync",
			 ledger->name, strerror(-io->error));
	ledger->error = ledger->error ?: io->error;
	free(io->buffer);
	ledger->writing = false;
	STAILQ_CONCAT(&ended, &ledger->covered);
	if (ledger->nr_dirty)
		start_writing(ledger);
	while ((waiter = weft_io_dequeue(&ended))) {
		waiter->error = ledger->error;
		waiter->done(waiter);
	}
}

/* Without a page there is nothing to wait for. */
static void store(struct weft_ledger *ledger, struct weft_ledger_page *page, struct weft_io *waiter)
{
	if (!page) {
		if (waiter)
			waiter->done(waiter);
		return;
	}
	if (!page->dirty) {
		page->dirty = true;
		ledger->nr_dirty++;
		SLIST_INSERT_HEAD(&ledger->dirty, page, dirty_link);
	}
	if (waiter)
		STAILQ_INSERT_TAIL(&ledger->waiting, waiter, link);
	if (!ledger->writing)
		start_writing(ledger);
}

bool weft_ledger_has(const struct weft_ledger *ledger, uint64_t session)
{
	return weft_hash_find(&ledger->table, session);
}

void weft_ledger_add(struct weft_ledger *ledger, uint64_t session, struct weft_io *waiter)
{
	struct weft_ledger_page *page = page_of(weft_hash_find(&ledger->table, session));

	waiter->error = ledger->error;
	if (!page && !ledger->error) {
		page = TAILQ_FIRST(&ledger->unused);
		if (page)
			TAILQ_REMOVE(&ledger->unused, page, unused_link);
		else
			page = new_page(ledger);
		page->placed.stored.session = cpu_to_le64(session);
		page->placed.stored.complement = cpu_to_le64(~session);
		weft_hash_add(&ledger->table, &page->node, session);
	}
	store(ledger, page, waiter);
}

void weft_ledger_mark(struct weft_ledger *ledger, const struct weft_caller *caller,
		      struct weft_io *waiter)
{
	struct weft_ledger_page *page =
		page_of(weft_hash_find(&ledger->table, le64_to_cpu(caller->session)));

	if (page)
		page->placed.stored.marks[le16_to_cpu(caller->slot)] = caller->seq;
	store(ledger, page, waiter);
}

void weft_ledger_remove(struct weft_ledger *ledger, uint64_t session, struct weft_io *waiter)
{
	struct weft_ledger_page *page = page_of(weft_hash_find(&ledger->table, session));

	if (page) {
		if (page->awaited && !--ledger->nr_awaited)
			weft_log("%s: recovery is over", ledger->name);
		page->awaited = false;
		page->placed.stored = (struct stored_page){ 0 };
		weft_hash_remove(&ledger->table, &page->node);
		TAILQ_INSERT_HEAD(&ledger->unused, page, unused_link);
	}
	store(ledger, page, waiter);
}

/* Nobody begins during recovery, so every session in the table is awaited. */
bool weft_ledger_is_recovering(struct weft_ledger *ledger)
{
	while (ledger->nr_awaited && weft_now_ms() >= ledger->deadline_ms) {
		uint64_t session = weft_hash_walk(&ledger->table, NULL)->key;

		weft_log("%s: session %016" PRIx64
			 " did not return; its unsynced writes may be lost",
			 ledger->name, session);
		weft_ledger_remove(ledger, session, NULL);
	}
	return ledger->nr_awaited;
}

static void load_page(struct weft_ledger *ledger, const struct stored_page *stored,
		      struct weft_ost_sessions *sessions)
{
	struct weft_ledger_page *page = new_page(ledger);
	uint64_t number = le64_to_cpu(stored->session);
	struct weft_ost_session *session;

	if (!number) {
		TAILQ_INSERT_TAIL(&ledger->unused, page, unused_link);
		return;
	}
	page->placed.stored = *stored;
	page->awaited = ledger->deadline_ms;
	ledger->nr_awaited += page->awaited;
	weft_hash_add(&ledger->table, &page->node, number);
	session = weft_ost_session_use(sessions, number);
	for (unsigned int slot = 0; slot < WEFT_EARLY_SLOTS; slot++)
		weft_ost_session_slot(session, slot)->seq = le64_to_cpu(stored->marks[slot]);
}

static int load(struct weft_ledger *ledger, const char *path, struct weft_ost_sessions *sessions)
{
	struct stored_page stored;
	ssize_t size;

	while ((size = read(ledger->fd, &stored, sizeof(stored))) == sizeof(stored)) {
		if (stored.complement != (stored.session ? ~stored.session : 0))
			return weft_fail(-EUCLEAN, "%s is damaged at byte %zu", path,
					 ledger->nr_pages * sizeof(stored));
		load_page(ledger, &stored, sessions);
	}
	return size < 0 ? weft_fail(-errno, "cannot read %s: %m", path) : 0;
}

int weft_ledger_open(struct weft_ledger *ledger, const char *directory, const char *name,
		     struct weft_disk *disk, struct weft_ost_sessions *sessions, uint64_t grace_ms)
{
	char *path = weft_path(directory, WEFT_LEDGER_FILE);
	int error = 0;

	*ledger = (struct weft_ledger){
		.name = name,
		.disk = disk,
		.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600),
		.deadline_ms = grace_ms ? weft_now_ms() + grace_ms : 0,
	};
	TAILQ_INIT(&ledger->unused);
	STAILQ_INIT(&ledger->covered);
	STAILQ_INIT(&ledger->waiting);
	/* A full disk that has no ledger yet is served without one. */
	if (ledger->fd < 0 && errno == ENOSPC)
		ledger->error = -ENOSPC;
	else if (ledger->fd < 0 || weft_sync_directory(directory))
		error = weft_fail(-errno, "cannot open %s: %m", path);
	else
		error = load(ledger, path, sessions);
	free(path);
	if (error)
		weft_ledger_close(ledger);
	else if (ledger->nr_awaited)
		weft_log("%s: waiting for %zu mounts to repeat their last writes", name,
			 ledger->nr_awaited);
	return error;
}

static void release(struct weft_hash_node *node)
{
	free(page_of(node));
}

void weft_ledger_close(struct weft_ledger *ledger)
{
	struct weft_ledger_page *page;

	weft_hash_clear(&ledger->table, release);
	while ((page = TAILQ_FIRST(&ledger->unused))) {
		TAILQ_REMOVE(&ledger->unused, page, unused_link);
		free(page);
	}
	if (ledger->fd >= 0)
		close(ledger->fd);
}
