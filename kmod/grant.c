// SPDX-License-Identifier: GPL-2.0-or-later
#include "grant.h"
#include "io.h"
#include "op.h"

/* They double while they are used up in time. */
#define FIRST_GRANT SZ_4M
#define LARGEST_GRANT SZ_256M

static bool is_current(const struct weft_target *ost)
{
	return time_before(jiffies, READ_ONCE(ost->grant_until));
}

static bool covers_a_folio(const struct weft_target *ost)
{
	return is_current(ost) && atomic_long_read(&ost->grant) >= WEFT_STRIPE_UNIT;
}

static void take(struct weft_target *ost, unsigned long asked_at, u64 bytes, u64 max_object_size)
{
	if (!is_current(ost))
		atomic_long_set(&ost->grant, 0);
	atomic_long_add(min_t(u64, bytes, LARGEST_GRANT), &ost->grant);
	WRITE_ONCE(ost->max_object_size, max_object_size);
	WRITE_ONCE(ost->grant_until, asked_at + WEFT_GRANT_SECONDS * HZ);
}

static int ask(struct weft_mount *mount, struct weft_target *ost)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_GRANT,
				       .target = ost,
				       .records = WEFT_RECORD_SIZE(sizeof(struct weft_grant), 0) };
	struct weft_op *op = weft_op_create(mount, &shape);
	const struct weft_grant *given;
	unsigned long now = jiffies;
	struct weft_grant *wanted;
	int error;

	if (!op)
		return -ENOMEM;
	ost->grant_wanted =
		is_current(ost) ? min_t(long, 2 * ost->grant_wanted, LARGEST_GRANT) : FIRST_GRANT;
	wanted = weft_write(&op->call.body, WEFT_REC_GRANT, sizeof(*wanted), NULL, 0);
	wanted->bytes = cpu_to_le64(ost->grant_wanted);
	op->call.request.flags |= WNET_URGENT;
	error = weft_op_run(op);
	given = error ? NULL : weft_op_reply(op, WEFT_REC_GRANT, sizeof(*given));
	if (given)
		take(ost, now, le64_to_cpu(given->bytes), le64_to_cpu(given->max_object_size));
	else if (error == -EOPNOTSUPP)
		take(ost, now, LARGEST_GRANT, U64_MAX);
	if (given || error == -EOPNOTSUPP)
		WRITE_ONCE(ost->gives_grants, given);
	weft_op_put(op);
	return error == -EOPNOTSUPP ? 0 : error;
}

struct weft_target *weft_grant_cover(struct weft_inode *wi, loff_t pos)
{
	struct weft_mount *mount = weft_mount_of(wi);
	struct weft_target *ost;
	struct weft_piece piece;
	int error;

	weft_piece_at(wi, round_down(pos, WEFT_STRIPE_UNIT), &piece);
	if (!piece.placed)
		return ERR_PTR(-EIO);
	ost = weft_target_get(mount, WEFT_TARGET(WEFT_OST, piece.ost));
	if (!ost)
		return ERR_PTR(-ENOMEM);
	if (!covers_a_folio(ost)) {
		if (mutex_lock_killable(&ost->grant_mutex))
			return ERR_PTR(-EINTR);
		error = covers_a_folio(ost) ? 0 : ask(mount, ost);
		mutex_unlock(&ost->grant_mutex);
		if (error || !covers_a_folio(ost))
			return ERR_PTR(error);
	}
	return le64_to_cpu(piece.extent.offset) + WEFT_STRIPE_UNIT <=
			       READ_ONCE(ost->max_object_size) ?
		       ost :
		       NULL;
}
