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

static bool covers(const struct weft_target *ost, long bytes)
{
	return is_current(ost) && atomic_long_read(&ost->grant) >= bytes;
}

static void take(struct weft_target *ost, unsigned long asked_at, u64 bytes, u64 max_object_size)
{
	if (!is_current(ost))
		atomic_long_set(&ost->grant, 0);
	atomic_long_add(min_t(u64, bytes, LARGEST_GRANT), &ost->grant);
	WRITE_ONCE(ost->max_object_size, max_object_size);
	WRITE_ONCE(ost->grant_until, asked_at + WEFT_GRANT_SECONDS * HZ);
}

/* Returns 1 if it is worth asking again, 0 if the OST gave nothing, or an error. */
static int ask(struct weft_session *session, struct weft_target *ost)
{
	struct weft_op_shape shape = { .opcode = WEFT_OP_GRANT,
				       .target = ost,
				       .records = WEFT_RECORD_SIZE(sizeof(struct weft_grant), 0) };
	struct weft_op *op = weft_op_create(session, &shape);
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
	if (given || error == -EOPNOTSUPP) {
		WRITE_ONCE(ost->gives_grants, given);
		error = !given || given->bytes;
	}
	weft_op_put(op);
	return error;
}

/* Returns 1 if the OST has promised that much, 0 if it will not, or an error. */
static int obtain(struct weft_session *session, struct weft_target *ost, long bytes)
{
	int result = 1;

	if (covers(ost, bytes))
		return 1;
	if (mutex_lock_killable(&ost->grant_mutex))
		return -EINTR;
	/* Others spend without the mutex, so only a refusal ends this. */
	while (result > 0 && !covers(ost, bytes))
		result = ask(session, ost);
	mutex_unlock(&ost->grant_mutex);
	return result;
}

static struct weft_target *ost_at(struct weft_inode *wi, loff_t pos, struct weft_piece *piece)
{
	weft_piece_at(wi, pos, piece);
	if (!piece->placed)
		return ERR_PTR(-EIO);
	return weft_target_get(weft_mount_of(wi), WEFT_TARGET(WEFT_OST, piece->ost)) ?:
		       ERR_PTR(-ENOMEM);
}

struct weft_target *weft_grant_cover(struct weft_inode *wi, loff_t pos)
{
	struct weft_piece piece;
	struct weft_target *ost = ost_at(wi, round_down(pos, WEFT_STRIPE_UNIT), &piece);
	int result = IS_ERR(ost) ? PTR_ERR(ost) : obtain(wi->session, ost, WEFT_STRIPE_UNIT);

	if (result <= 0)
		return ERR_PTR(result);
	if (le64_to_cpu(piece.extent.offset) + WEFT_STRIPE_UNIT > READ_ONCE(ost->max_object_size))
		return NULL;
	return ost;
}

struct weft_target *weft_grant_spend(struct weft_inode *wi, loff_t *pos, loff_t end)
{
	while (*pos < end) {
		struct weft_piece piece;
		struct weft_target *ost = ost_at(wi, *pos, &piece);
		long bytes;
		int result;

		if (IS_ERR(ost))
			return ost;
		bytes = min_t(u64, min_t(u64, piece.length, end - *pos), WNET_MAX_BULK);
		result = obtain(wi->session, ost, bytes);
		if (result <= 0)
			return result ? ERR_PTR(result) : ost;
		atomic_long_sub(bytes, &ost->grant);
		*pos += bytes;
	}
	return NULL;
}
