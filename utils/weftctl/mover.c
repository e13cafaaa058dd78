// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/mover.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/rows.h"

#define DEFAULT_JOBS 4
#define NR_SHARED_OPTIONS 3
#define MAX_OWN_OPTIONS 4
#define MAX_JOBS 64
#define BATCH 4096 /* files; the MDT keeps no snapshot while they move */
#define MAX_FAILURES 100

struct move {
	__u64 layout[WEFT_MAX_LAYOUT / sizeof(__u64)], template[WEFT_MAX_LAYOUT / sizeof(__u64)];
};

void weftctl_mover_init(struct weftctl_mover *mover)
{
	mover->jobs = DEFAULT_JOBS;
	mover->pace.rate = WEFTCTL_DEFAULT_RATE;
	mover->batch = weft_alloc(BATCH * sizeof(*mover->batch));
	pthread_mutex_init(&mover->lock, NULL);
}

void weftctl_mover_destroy(struct weftctl_mover *mover)
{
	pthread_mutex_destroy(&mover->lock);
	free(mover->batch);
	weftctl_findings_free(&mover->failures);
	weftctl_mount_close(&mover->mount);
	weftctl_admin_close(&mover->admin);
}

static int take_option(struct weftctl_mover *mover, int option)
{
	if (option == 'M')
		mover->mount_path = optarg;
	if (option == 'J' && (!weft_parse_number(optarg, MAX_JOBS, &mover->jobs) || !mover->jobs))
		return weft_fail(WEFT_EXIT_USAGE, "--jobs '%s': give from 1 to %d", optarg,
				 MAX_JOBS);
	return option == 'R' ? weftctl_pace_parse(&mover->pace, optarg) : 0;
}

int weftctl_mover_option(struct weftctl_mover *mover, int argc, char **argv,
			 const struct option *own, const char *usage)
{
	struct option options[NR_SHARED_OPTIONS + MAX_OWN_OPTIONS + 1] = {
		{ "rate", required_argument, NULL, 'R' },
		{ "jobs", required_argument, NULL, 'J' },
		{ "mount", required_argument, NULL, 'M' },
	};

	for (unsigned int i = 0; i < MAX_OWN_OPTIONS && own[i].name; i++)
		options[NR_SHARED_OPTIONS + i] = own[i];
	for (;;) {
		int option = weftctl_admin_option(&mover->admin, argc, argv, options, usage);

		if (option != 'R' && option != 'J' && option != 'M')
			return option;
		if (take_option(mover, option))
			exit(WEFT_EXIT_USAGE);
	}
}

static bool has_stripe(struct weftctl_mover *mover, struct weft_reader layout,
		       bool (*matches)(struct weftctl_mover *mover, unsigned int ost))
{
	const struct weft_component *component;

	while ((component = weft_next_component(&layout)))
		for (size_t i = 0; i < weft_stripes_placed(component); i++)
			if (matches(mover, weft_stripe_ost(component, i)))
				return true;
	return false;
}

bool weftctl_mover_concerns(struct weftctl_mover *mover, struct weft_reader layout)
{
	return has_stripe(mover, layout, mover->is_source);
}

static bool is_down(struct weftctl_mover *mover, unsigned int ost)
{
	const struct weftctl_target *target =
		weftctl_find_target(&mover->admin, WEFT_TARGET(WEFT_OST, ost));

	return target && target->error;
}

/* Its layout may have changed since the snapshot. Returns 0 or an error. */
static int move_file(struct weftctl_mover *mover, int fd, struct move *move)
{
	struct weft_ioc_layout call = { (uintptr_t)move->layout, sizeof(move->layout), 0 };
	struct weft_writer template = weft_writer(move->template, sizeof(move->template));
	struct weft_reader layout;
	struct stat status;
	uint64_t start_ms;
	bool planned;

	if (ioctl(fd, WEFT_IOC_GET_LAYOUT, &call))
		return -errno;
	layout = weft_reader(move->layout, call.size);
	/* The copy would wait for it, and keep the file's users waiting too. */
	if (has_stripe(mover, layout, is_down))
		return -EHOSTDOWN;
	if (fstat(fd, &status))
		return -errno;

	pthread_mutex_lock(&mover->lock);
	planned = weftctl_mover_concerns(mover, layout) &&
		  mover->plan(mover, layout, &status, &template);
	start_ms = planned ? weftctl_pace_book(&mover->pace, status.st_blocks * 512) : 0;
	pthread_mutex_unlock(&mover->lock);
	if (!planned)
		return 0;
	weftctl_sleep_until(start_ms);
	call = (struct weft_ioc_layout){ (uintptr_t)move->template, template.used, 0 };
	if (ioctl(fd, WEFT_IOC_MIGRATE, &call))
		return -errno;

	pthread_mutex_lock(&mover->lock);
	mover->files++;
	mover->bytes += status.st_blocks * 512;
	weftctl_progress("moved %" PRIu64 " files and %" PRIu64 " MiB so far", mover->files,
			 mover->bytes >> 20);
	pthread_mutex_unlock(&mover->lock);
	return 0;
}

static bool gives_up(const struct weftctl_mover *mover)
{
	return mover->failures.count >= MAX_FAILURES;
}

static void *work(void *context)
{
	struct move *move = weft_alloc(sizeof(*move));
	struct weftctl_mover *mover = context;

	pthread_mutex_lock(&mover->lock);
	while (mover->batch_taken < mover->batch_size && !gives_up(mover)) {
		uint64_t ino = mover->batch[mover->batch_taken++];
		int fd, error;

		pthread_mutex_unlock(&mover->lock);
		fd = weftctl_open_inode(&mover->mount, ino, O_RDONLY);
		error = fd < 0 ? -errno : move_file(mover, fd, move);
		if (fd >= 0)
			close(fd);
		pthread_mutex_lock(&mover->lock);
		/* One that has lost its last name needs no place. */
		if (error && (fd >= 0 || error != -ESTALE))
			weftctl_find(&mover->failures, "not-moved", ino, "%s",
				     error == -EHOSTDOWN ? "one of its OSTs is down" :
							   strerror(-error));
	}
	pthread_mutex_unlock(&mover->lock);
	free(move);
	return NULL;
}

static void move_batch(struct weftctl_mover *mover)
{
	pthread_t threads[MAX_JOBS];
	unsigned int started = 0;

	mover->batch_taken = 0;
	while (started + 1 < mover->jobs && !pthread_create(&threads[started], NULL, work, mover))
		started++;
	work(mover);
	while (started)
		pthread_join(threads[--started], NULL);
}

static int gather(void *context, const struct weftctl_file *file)
{
	struct weftctl_mover *mover = context;

	if (!file->is_copy && weftctl_mover_concerns(mover, file->layout))
		mover->batch[mover->batch_size++] = file->ino;
	weftctl_progress("reading the MDT: at inode %" PRIu64, file->ino);
	return mover->batch_size == BATCH;
}

int weftctl_mover_run(struct weftctl_mover *mover)
{
	uint64_t first = 0;

	do {
		mover->batch_size = 0;
		if (weftctl_walk_files(&mover->admin, first, gather, mover))
			return EXIT_FAILURE;
		if (!mover->batch_size)
			break;
		if (!mover->mount.handle &&
		    weftctl_mount_open(&mover->mount, mover->mount_path, &mover->admin))
			return EXIT_FAILURE;
		move_batch(mover);
		first = mover->batch[mover->batch_size - 1] + 1;
	} while (mover->batch_size == BATCH && !gives_up(mover));
	weftctl_progress_end();
	if (gives_up(mover))
		weft_log("stopping, since %d files could not be moved", MAX_FAILURES);
	return 0;
}

void weftctl_mover_report(struct weftctl_mover *mover, json_t *more)
{
	json_t *list = mover->admin.json ? json_array() : NULL;

	weftctl_findings_locate(&mover->admin, &mover->failures);
	weftctl_progress_end();
	for (size_t i = 0; i < mover->failures.count; i++)
		weftctl_finding_tell(&mover->failures.items[i], list);
	if (!list) {
		printf("moved %" PRIu64 " files, %" PRIu64 " bytes\n", mover->files, mover->bytes);
		fflush(stdout);
		json_decref(more);
		return;
	}
	weftctl_set_count(more, "moved_files", mover->files);
	weftctl_set_count(more, "moved_bytes", mover->bytes);
	json_object_set_new(more, "findings", list);
	weftctl_print_json(more);
}
