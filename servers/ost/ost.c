// SPDX-License-Identifier: GPL-2.0-or-later
/* An OST's requests: what is well formed, whose it is, and whether it was done before. */
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/scope.h"
#include "servers/common/target.h"
#include "servers/ost/fence.h"
#include "servers/ost/healer.h"
#include "servers/ost/inventory.h"
#include "servers/ost/marks.h"
#include "servers/ost/resync.h"
#include "servers/ost/space.h"

#define GRACE_SECONDS 30

struct ost {
	const char *path;
	struct weft_store store;
	struct weft_disk *disk;
	struct weft_mirrored mirrored;

	/* Under the disk's lock. */
	struct weft_jobs jobs;
	struct weft_healer *healer; /* NULL without replicas */
	struct weft_ost_sessions sessions;
	struct weft_fences fences;
	struct weft_ost_space space;
	uint8_t mac_key[WEFT_MAC_KEY_SIZE];
};

struct request;

struct part {
	struct weft_job job;
	struct request *request;
	const struct weft_extent *extent;
	bool was_treated;
};

/* Only DESTROY has several parts. */
struct request {
	struct ost *ost;
	struct wnet_incoming *incoming;
	struct weft_ost_session *session;
	struct weft_ost_slot *slot;
	uint64_t space; /* that it may take */
	bool granted;
	unsigned int unfinished;
	int status;
	struct part parts[];
};

static void dispatch(struct ost *ost, struct wnet_incoming *incoming);

static void reply(struct wnet_incoming *incoming, int status, const struct weft_object_info *info,
		  size_t bytes_read)
{
	if (!status && incoming->opcode >= WEFT_OP_STAT && incoming->opcode <= WEFT_OP_SEEK_HOLE)
		weft_reply_record(incoming, WEFT_REC_OBJECT_INFO, info, sizeof(*info), 0);
	else
		wnet_reply(incoming, status, NULL, 0, status ? 0 : bytes_read);
}

static void reply_for(struct wnet_incoming *incoming, int status, const struct weft_job *job)
{
	if (status == -WEFT_EGARBLED)
		wnet_reject(incoming, "bulk that does not match its checksum");
	else if (!status && job->opcode == WEFT_OP_READ && job->has_crc && job->bytes_read)
		wnet_reply_summed(incoming, job->bytes_read, job->crc);
	else if (!status && job->opcode == WEFT_OP_SCRUB)
		weft_reply_record(incoming, WEFT_REC_SCRUBBED, &job->scrubbed,
				  sizeof(job->scrubbed), 0);
	else
		reply(incoming, status, &job->info, job->bytes_read);
}

static bool has_data_slot(const struct wnet_incoming *incoming)
{
	return weft_opcode_is_change(incoming->opcode) && incoming->opcode != WEFT_OP_DESTROY;
}

/* Its slot keeps the result, for when it comes again. */
static bool lacks_copies(const struct ost *ost, const struct wnet_incoming *incoming)
{
	return weft_mirror_is_short(ost->jobs.mirror) && has_data_slot(incoming);
}

/* Outside the lock, since the transport may checksum and send a megabyte right here. */
static int answer(struct weft_io *io)
{
	struct part *part = container_of(io, struct part, job.io);
	struct request *request = part->request;

	/* Once deposed, even a read may have seen a change that no other replica has. */
	if (request->incoming && (weft_mirror_is_deposed(request->ost->jobs.mirror) ||
				  lacks_copies(request->ost, request->incoming)))
		request->status = -WEFT_ENOTARGET;
	if (request->incoming)
		reply_for(request->incoming, request->status, &part->job);
	free(request);
	return 0;
}

static void answer_from_file(struct weft_job *job, int fd, size_t size)
{
	struct request *request = container_of(job, struct part, job)->request;

	wnet_reply_file(request->incoming, 0, fd, job->offset, size);
	request->incoming = NULL;
}

static void free_slot(struct request *request, const struct weft_object_info *info)
{
	struct weft_ost_slot *slot = request->slot;
	struct wnet_incoming *incoming, *waiting = slot->waiting;

	slot->busy = false;
	/* It will come again, and has not happened. */
	slot->seq -= request->status == -WEFT_EGARBLED;
	slot->status = request->status == -WEFT_EGARBLED ? -EALREADY : request->status;
	slot->info = *info;
	slot->waiting = NULL;
	while ((incoming = waiting)) {
		waiting = incoming->next;
		dispatch(request->ost, incoming);
	}
}

static void treated(struct weft_job *job, bool was_damaged);

static void part_ended(struct weft_job *job)
{
	struct part *part = container_of(job, struct part, job);
	struct request *request = part->request;
	struct ost *ost = request->ost;

	if (ost->healer && part->extent && !part->was_treated &&
	    weft_healer_take(ost->healer, job, &part->extent->object, treated))
		return;
	request->status = request->status ?: job->status;
	if (--request->unfinished)
		return;
	weft_space_spent(&ost->space, request->space, request->granted);
	job->io = (struct weft_io){ .call = answer };
	weft_disk_run_here(ost->disk, &job->io);
	if (request->slot)
		free_slot(request, &job->info);
	if (!--request->session->nr_requests && ost->fences.draining)
		weft_fences_answer_drained(&ost->fences);
}

static void tell_visible(struct weft_job *job)
{
	struct wnet_incoming *incoming = container_of(job, struct part, job)->request->incoming;
	__u64 body[WEFT_RECORD_SIZE(sizeof(struct weft_visible), 0) / 8];
	struct weft_writer writer = weft_writer(body, sizeof(body));
	struct weft_visible *visible =
		weft_write(&writer, WEFT_REC_VISIBLE, sizeof(*visible), NULL, 0);

	visible->seq = job->caller->seq;
	visible->slot = job->caller->slot;
	visible->target = cpu_to_le32(incoming->service);
	/* If this is lost, the client waits for the reply. */
	wnet_client_send(incoming->client, WEFT_OP_VISIBLE, body, writer.used);
}

static bool is_for_ledger(const struct wnet_incoming *incoming)
{
	return incoming->opcode == WEFT_OP_BEGIN_EARLY || incoming->opcode == WEFT_OP_END_EARLY;
}

static void ledger_changed(struct weft_io *io)
{
	struct weft_job *job = container_of(io, struct weft_job, io);

	job->status = io->error && job->opcode == WEFT_OP_BEGIN_EARLY ? -EIO : 0;
	part_ended(job);
}

static void change_ledger(struct request *request)
{
	struct weft_ledger *ledger = &request->ost->jobs.ledger;
	struct weft_job *job = &request->parts->job;

	request->parts->request = request;
	job->opcode = request->incoming->opcode;
	job->io.done = ledger_changed;
	if (job->opcode == WEFT_OP_BEGIN_EARLY)
		weft_ledger_add(ledger, request->session->node.key, &job->io);
	else
		weft_ledger_remove(ledger, request->session->node.key, &job->io);
}

static const struct weft_object_id *new_id_of(const struct wnet_incoming *incoming)
{
	return weft_find(incoming->body, incoming->body_size, WEFT_REC_NEW_NAME,
			 sizeof(struct weft_object_id));
}

static uint32_t flags_of_write(const struct wnet_incoming *incoming)
{
	const struct weft_extent *extent =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_EXTENT, sizeof(*extent));

	return incoming->opcode == WEFT_OP_WRITE ? le32_to_cpu(extent->flags) : 0;
}

static void find_space(struct request *request, bool granted)
{
	struct weft_job *job = &request->parts->job;

	request->granted = granted;
	job->no_new_blocks = !weft_space_admit(&request->ost->space, job->length, granted);
	request->space = job->no_new_blocks ? 0 : job->length;
}

static void start_part(struct part *part)
{
	struct wnet_incoming *incoming = part->request->incoming;
	uint32_t flags = le32_to_cpu(part->extent->flags);
	struct weft_jobs *jobs = &part->request->ost->jobs;
	struct weft_job *job = &part->job;

	job->opcode = incoming->opcode;
	job->session = part->request->session->node.key;
	job->offset = le64_to_cpu(part->extent->offset);
	job->length = le64_to_cpu(part->extent->length);
	job->must_exist = flags & WEFT_EXTENT_EXISTS;
	job->seals = flags & WEFT_EXTENT_SEAL;
	job->finds_unbacked = flags & WEFT_EXTENT_UNBACKED;
	job->new_id = job->opcode == WEFT_OP_MOVE ? new_id_of(incoming) : NULL;
	job->data = incoming->bulk;
	job->has_crc = incoming->check_bulk;
	job->crc = incoming->bulk_crc;
	/* A socket could pick up a later write, which the followers do not have yet. */
	if (job->opcode == WEFT_OP_READ && wnet_can_reply_file(incoming) && !jobs->mirror)
		job->send_file = answer_from_file;
	if (flags & WEFT_EXTENT_EARLY) {
		job->visible = tell_visible;
		job->caller = weft_request_caller(incoming);
	}
	if (!part->was_treated && (job->opcode == WEFT_OP_WRITE || job->opcode == WEFT_OP_ALLOCATE))
		find_space(part->request, flags & WEFT_EXTENT_GRANTED);
	job->ended = part_ended;
	weft_job_start(jobs, job, &part->extent->object);
}

static void treated(struct weft_job *job, bool was_damaged)
{
	struct part *part = container_of(job, struct part, job);

	part->was_treated = true;
	if (was_damaged) {
		*job = (struct weft_job){ .no_new_blocks = job->no_new_blocks };
		start_part(part);
	} else {
		part_ended(job);
	}
}

static void start(struct ost *ost, struct wnet_incoming *incoming, unsigned int nr_parts,
		  struct weft_ost_session *session, struct weft_ost_slot *slot)
{
	struct request *request = weft_alloc(sizeof(*request) + nr_parts * sizeof(struct part));
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	unsigned int i;

	request->ost = ost;
	request->incoming = incoming;
	request->session = session;
	request->slot = slot;
	request->unfinished = nr_parts;
	session->nr_requests++;
	if (is_for_ledger(incoming)) {
		change_ledger(request);
		return;
	}
	for (i = 0; i < nr_parts; i++) {
		struct part *part = &request->parts[i];

		part->request = request;
		part->extent = weft_read_type(&reader, WEFT_REC_EXTENT, sizeof(*part->extent));
		start_part(part);
	}
}

static void start_change(struct ost *ost, struct wnet_incoming *incoming,
			 const struct weft_caller *caller, struct weft_ost_session *session)
{
	struct weft_ost_slot *slot = weft_ost_session_slot(session, le16_to_cpu(caller->slot));
	uint64_t seq = le64_to_cpu(caller->seq);

	if (seq < slot->seq) {
		wnet_reply(incoming, -EALREADY, NULL, 0, 0);
	} else if (lacks_copies(ost, incoming) &&
		   (seq == slot->seq || !(flags_of_write(incoming) & WEFT_EXTENT_TOLD))) {
		wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
	} else if (slot->busy) {
		struct wnet_incoming **end = &slot->waiting;

		while (*end)
			end = &(*end)->next;
		incoming->next = NULL;
		*end = incoming;
	} else if (seq == slot->seq) {
		reply(incoming, slot->status, &slot->info, 0);
	} else if (flags_of_write(incoming) & WEFT_EXTENT_EARLY &&
		   !weft_ledger_has(&ost->jobs.ledger, session->node.key)) {
		wnet_reply(incoming, -ESTALE, NULL, 0, 0);
	} else {
		slot->seq = seq;
		slot->busy = true;
		start(ost, incoming, 1, session, slot);
	}
}

static bool has_slot(const struct wnet_incoming *incoming)
{
	return is_for_ledger(incoming) || has_data_slot(incoming);
}

static bool lacks_slot(const struct wnet_incoming *incoming, const struct weft_caller *caller,
		       unsigned int nr_slots)
{
	return has_slot(incoming) &&
	       (!caller->session || !caller->seq || le16_to_cpu(caller->slot) >= nr_slots);
}

static uint32_t flags_known_for(unsigned int opcode)
{
	return WEFT_EXTENT_EXISTS | (opcode == WEFT_OP_SCRUB ? WEFT_EXTENT_SEAL : 0) |
	       (opcode == WEFT_OP_STAT ? WEFT_EXTENT_UNBACKED : 0) |
	       (opcode == WEFT_OP_WRITE ?
			WEFT_EXTENT_EARLY | WEFT_EXTENT_TOLD | WEFT_EXTENT_GRANTED :
			0);
}

static int check_extent(const struct wnet_incoming *incoming, const struct weft_extent *extent)
{
	uint64_t offset = le64_to_cpu(extent->offset), length = le64_to_cpu(extent->length);
	unsigned int opcode = incoming->opcode;

	if (le32_to_cpu(extent->flags) & ~flags_known_for(opcode))
		return -EOPNOTSUPP;
	if (opcode == WEFT_OP_MOVE && !new_id_of(incoming))
		return -EBADMSG;
	if (weft_is_own_file(&extent->object) ||
	    (opcode == WEFT_OP_MOVE && weft_is_own_file(new_id_of(incoming))))
		return -EINVAL;
	if (opcode == WEFT_OP_SCRUB && (!length || length > WEFT_MAX_SCRUB || offset > INT64_MAX ||
					(offset | length) % WEFT_BLOCK))
		return -EINVAL;
	if (opcode == WEFT_OP_READ && length > incoming->bulk_room)
		return -EINVAL;
	if (opcode == WEFT_OP_WRITE && length != incoming->bulk_size)
		return -EINVAL;
	if ((opcode == WEFT_OP_WRITE || opcode == WEFT_OP_ALLOCATE) &&
	    (offset > INT64_MAX || length > INT64_MAX - offset))
		return -EFBIG;
	return 0;
}

/* Returns how many EXTENTs or FENCEs it has, or an error: -EBADMSG if it is malformed. */
static int check(const struct wnet_incoming *incoming, const struct weft_caller *caller)
{
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	bool fence = incoming->opcode == WEFT_OP_FENCE;
	unsigned int type = fence ? WEFT_REC_FENCE : WEFT_REC_EXTENT;
	size_t size = fence ? sizeof(struct weft_fence) : sizeof(struct weft_extent);
	const struct weft_record *record;
	int count = 0, error = 0;

	if (is_for_ledger(incoming))
		return lacks_slot(incoming, caller, WEFT_MAX_SLOTS) ? -EINVAL : 1;
	if ((incoming->opcode < WEFT_OP_READ || incoming->opcode > WEFT_OP_FENCE) &&
	    incoming->opcode != WEFT_OP_SCRUB && incoming->opcode != WEFT_OP_MOVE)
		return -EOPNOTSUPP;
	while ((record = weft_read(&reader))) {
		const void *fixed = weft_record_fixed(record, type, size);

		if (le16_to_cpu(record->type) != type)
			continue;
		if (!fixed)
			return -EBADMSG;
		if (fence && !((const struct weft_fence *)fixed)->session)
			error = -EINVAL;
		else if (!fence)
			error = error ?: check_extent(incoming, fixed);
		count++;
	}
	if (!count)
		return -EBADMSG;
	if (count > 1 && !fence && incoming->opcode != WEFT_OP_DESTROY)
		return -EINVAL;
	if (lacks_slot(incoming, caller,
		       flags_of_write(incoming) & WEFT_EXTENT_EARLY ? WEFT_EARLY_SLOTS :
								      WEFT_MAX_SLOTS))
		return -EINVAL;
	return error ?: count;
}

static void fence(struct ost *ost, struct wnet_incoming *incoming)
{
	struct weft_reader reader = weft_reader(incoming->body, incoming->body_size);
	const struct weft_fence *record;

	while ((record = weft_read_type(&reader, WEFT_REC_FENCE, sizeof(*record))))
		weft_ledger_remove(&ost->jobs.ledger, le64_to_cpu(record->session), NULL);
	weft_fences_request(&ost->fences, incoming);
}

static void grant(struct ost *ost, struct wnet_incoming *incoming)
{
	const struct weft_grant *wanted =
		weft_find(incoming->body, incoming->body_size, WEFT_REC_GRANT, sizeof(*wanted));
	struct weft_grant given = { .max_object_size = cpu_to_le64(ost->space.max_object_size) };

	if (!wanted) {
		wnet_reject(incoming, "GRANT lacks its record");
		return;
	}
	given.bytes = cpu_to_le64(weft_space_grant(&ost->space, le64_to_cpu(wanted->bytes)));
	weft_reply_record(incoming, WEFT_REC_GRANT, &given, sizeof(given), 0);
}

static void hurry(struct ost *ost, struct wnet_incoming *incoming)
{
	weft_jobs_hurry(&ost->jobs);
	wnet_reply(incoming, 0, NULL, 0, 0);
}

static void put_off(struct ost *ost, struct wnet_incoming *incoming, uint64_t session)
{
	/* It never heard that it had begun, so it has nothing to repeat. */
	if (incoming->opcode == WEFT_OP_BEGIN_EARLY)
		weft_ledger_remove(&ost->jobs.ledger, session, NULL);
	wnet_reply(incoming, -WEFT_ENOTARGET, NULL, 0, 0);
}

/* What programs were told of comes before all that they did after it. */
static bool may_pass_recovery(const struct wnet_incoming *incoming)
{
	return incoming->opcode == WEFT_OP_END_EARLY || flags_of_write(incoming) & WEFT_EXTENT_TOLD;
}

/* An OST knows no paths and no owners, so it goes by what the MDT has signed. */
static bool is_in_scope(const struct ost *ost, const struct wnet_incoming *incoming)
{
	bool changes = weft_opcode_is_change(incoming->opcode);
	struct weft_scope scope = weft_scope_of(incoming);
	const struct weft_capability *capability;
	const struct weft_extent *extent;

	if (!scope.root)
		return true;
	if (weft_scope_has(&scope, WEFT_SCOPE_READ_ONLY) &&
	    (changes || is_for_ledger(incoming) || incoming->opcode == WEFT_OP_GRANT))
		return false;
	extent = weft_find(incoming->body, incoming->body_size, WEFT_REC_EXTENT, sizeof(*extent));
	if (!extent || !weft_scope_needs_capabilities(&scope))
		return true;
	capability = weft_find(incoming->body, incoming->body_size, WEFT_REC_CAPABILITY,
			       sizeof(*capability));
	return weft_capability_check(ost->mac_key, &scope, extent->object.ino, capability) >=
	       (changes				 ? WEFT_MAY_WRITE :
		incoming->opcode == WEFT_OP_STAT ? WEFT_MAY_STAT :
						   WEFT_MAY_READ);
}

static void dispatch(struct ost *ost, struct wnet_incoming *incoming)
{
	bool recovering = weft_ledger_is_recovering(&ost->jobs.ledger);
	const struct weft_caller *caller = weft_request_caller(incoming);
	int count = caller ? check(incoming, caller) : -EBADMSG;
	uint64_t session;

	if (count == -EBADMSG) {
		wnet_reject(incoming, "a request to an OST lacks a record, or has one cut short");
		return;
	}
	session = le64_to_cpu(caller->session);
	if (weft_is_fenced(&ost->fences, session))
		wnet_reply(incoming, -WEFT_EEVICTED, NULL, 0, 0);
	else if (!is_in_scope(ost, incoming))
		wnet_reply(incoming, -EACCES, NULL, 0, 0);
	else if (incoming->opcode == WEFT_OP_STATFS)
		weft_reply_space(incoming, ost->path);
	else if (incoming->opcode == WEFT_OP_GRANT)
		grant(ost, incoming);
	else if (incoming->opcode == WEFT_OP_HURRY)
		hurry(ost, incoming);
	else if (incoming->opcode == WEFT_OP_LIST_OBJECTS)
		weft_inventory_request(&ost->store, ost->disk, incoming);
	else if (count < 0)
		wnet_reply(incoming, count, NULL, 0, 0);
	else if (incoming->opcode == WEFT_OP_FENCE)
		fence(ost, incoming);
	else if (recovering && !may_pass_recovery(incoming))
		put_off(ost, incoming, session);
	else if (incoming->opcode == WEFT_OP_BEGIN_EARLY && ost->store.in_memory)
		wnet_reply(incoming, -EOPNOTSUPP, NULL, 0, 0); /* its replies are as quick */
	else if (has_slot(incoming))
		start_change(ost, incoming, caller, weft_ost_session_use(&ost->sessions, session));
	else
		start(ost, incoming, count, weft_ost_session_use(&ost->sessions, session), NULL);
}

static void ost_request(void *target, struct wnet_incoming *incoming)
{
	struct ost *ost = target;

	weft_disk_lock(ost->disk);
	dispatch(ost, incoming);
	weft_disk_unlock(ost->disk);
}

static void take_settings(void *target, const struct weft_settings *settings)
{
	struct ost *ost = target;

	weft_disk_lock(ost->disk);
	memcpy(ost->mac_key, settings->mac_key, sizeof(ost->mac_key));
	weft_disk_unlock(ost->disk);
}

static int ost_format(const char *path, const struct weft_label *label)
{
	(void)label;
	return weft_fences_format(path) ?: weft_store_format(path);
}

static int catch_up(struct weft_mirrored *target, struct weft_catch_up *follower)
{
	return weft_ost_catch_up(&container_of(target, struct ost, mirrored)->jobs, follower);
}

static void forget(struct weft_mirrored *target, uint64_t generation)
{
	struct ost *ost = container_of(target, struct ost, mirrored);

	weft_disk_lock(ost->disk);
	weft_marks_forget(ost->jobs.marks, generation);
	weft_disk_unlock(ost->disk);
}

static void attach(struct ost *ost, struct weft_mirror *mirror)
{
	ost->mirrored = (struct weft_mirrored){ catch_up, forget };
	mirror->target = &ost->mirrored;
	ost->jobs.mirror = mirror;
	ost->jobs.ledger.relay = &ost->jobs;
	ost->fences.relay = &ost->jobs;
	ost->healer = weft_healer_start(&ost->jobs);
}

/* To the clients of early writes, a new primary is one that has crashed. */
static int open_records(struct ost *ost, const struct weft_target_config *config)
{
	uint64_t grace_ms = 1000 * (config->lease_seconds ?: GRACE_SECONDS);
	int error = config->mirror ? weft_marks_open(config->path, ost->disk, &ost->jobs.marks) : 0;

	error = error ?:
			weft_fences_open(&ost->fences, config->path, config->name, ost->disk,
					 &ost->sessions);
	if (error)
		return error;
	weft_space_init(&ost->space, ost->fences.fd);
	error = weft_ledger_open(&ost->jobs.ledger, config->path, config->name, ost->disk,
				 &ost->sessions,
				 ost->store.crashed || config->mirror ? grace_ms : 0);
	if (error)
		weft_fences_close(&ost->fences);
	return error;
}

static int ost_open(const struct weft_target_config *config, void **target)
{
	struct ost *ost = weft_alloc(sizeof(*ost));
	int error;

	ost->path = config->path;
	error = weft_store_open(&ost->store, config->path);
	if (error) {
		free(ost);
		return error;
	}
	weft_ost_sessions_init(&ost->sessions);
	weft_jobs_start(&ost->jobs, config->name, &ost->store, config->descriptors);
	ost->disk = ost->jobs.disk;
	error = open_records(ost, config);
	if (error) {
		weft_jobs_stop(&ost->jobs);
		weft_jobs_destroy(&ost->jobs);
		weft_ost_sessions_destroy(&ost->sessions);
		weft_store_close(&ost->store, !ost->store.crashed);
		free(ost);
		return error;
	}
	if (config->mirror)
		attach(ost, config->mirror);
	*target = ost;
	return 0;
}

static void ost_stop(void *target)
{
	struct ost *ost = target;
	struct weft_healer *healer = ost->healer;

	weft_disk_lock(ost->disk);
	ost->healer = NULL;
	weft_disk_unlock(ost->disk);
	if (healer)
		weft_healer_stop(healer);
	weft_jobs_stop(&ost->jobs);
	weft_fences_close(&ost->fences);
	weft_ost_sessions_destroy(&ost->sessions);
	weft_jobs_destroy(&ost->jobs);
	weft_ledger_close(&ost->jobs.ledger);
	weft_store_close(&ost->store, !ost->jobs.sync_failed && !ost->jobs.ledger.nr_awaited);
	free(ost);
}

const struct weft_target_ops weft_ost_ops = {
	.subdirectory = "ost",
	.format = ost_format,
	.open = ost_open,
	.request = ost_request,
	.settings_changed = take_settings,
	.stop = ost_stop,
};
