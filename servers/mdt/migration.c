// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/migration.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/mdt/access.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/osts.h"
#include "servers/mdt/placement.h"

#define MAX_MIGRATIONS 4096

struct mdt_migration {
	LIST_ENTRY(mdt_migration) link;
	uint64_t ino, session;
	struct mdt_bytes layout;
};

static void add(struct mdt *mdt, uint64_t ino, uint64_t session, struct mdt_bytes layout)
{
	struct mdt_migration *migration = weft_alloc(sizeof(*migration));

	migration->ino = ino;
	migration->session = session;
	migration->layout = mdt_bytes_copy(layout);
	LIST_INSERT_HEAD(&mdt->migrations, migration, link);
	mdt->nr_migrations++;
}

static void forget(struct mdt *mdt, struct mdt_migration *migration)
{
	LIST_REMOVE(migration, link);
	mdt->nr_migrations--;
	free(migration->layout.data);
	free(migration);
}

/* @loser is the layout whose objects go. */
static void end(struct mdt *mdt, struct mdt_migration *migration, struct mdt_bytes loser)
{
	struct weft_attr attr = { .ino = cpu_to_le64(migration->ino) };

	mdt_osts_destroy(mdt, &attr, loser);
	mdt_store_delete(mdt->store, MDT_KEY(MIGRATION, migration->ino, 0));
	forget(mdt, migration);
}

static struct mdt_migration *find(struct mdt *mdt, uint64_t ino)
{
	struct mdt_migration *migration;

	LIST_FOREACH(migration, &mdt->migrations, link)
		if (migration->ino == ino)
			break;
	return migration;
}

int mdt_migrations_load(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_MIGRATION);
	struct mdt_bytes value;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		const struct mdt_stored_migration *stored =
			weft_find(value.data, value.size, MDT_STORED_MIGRATION, sizeof(*stored));

		if (stored && !weft_layout_fault(mdt_tail(stored).data, mdt_tail(stored).size))
			add(mdt, key.major, le64_to_cpu(stored->session), mdt_tail(stored));
		else
			mdt_store_damaged(mdt->store, key);
	}
	return mdt_scan_end(scan);
}

void mdt_migrations_free(struct mdt *mdt)
{
	while (!LIST_EMPTY(&mdt->migrations))
		forget(mdt, LIST_FIRST(&mdt->migrations));
}

static bool holds_write(struct mdt *mdt, const struct mdt_session *session, uint64_t ino)
{
	return session && mdt_held(mdt_hold_find(mdt, session, ino), WEFT_CONTENT) == WEFT_WRITE;
}

void mdt_migrations_check(struct mdt *mdt)
{
	struct mdt_migration *migration, *next;

	for (migration = LIST_FIRST(&mdt->migrations); migration && !mdt->grace; migration = next) {
		next = LIST_NEXT(migration, link);
		if (!holds_write(mdt, mdt_session_find(mdt, migration->session), migration->ino))
			end(mdt, migration, migration->layout);
	}
	/* The OSTs are called next, for what the store has by then. */
	mdt_commit(mdt);
}

static int check_file(struct mdt *mdt, const struct mdt_request *request, uint64_t ino,
		      struct mdt_inode **file)
{
	int error =
		holds_write(mdt, request->session, ino) ? mdt_inode_get(mdt, ino, file) : -ENOLCK;

	if (error)
		return error;
	if (!mdt_is_file(*file) || mdt_has(*file, WEFT_ATTR_INLINE))
		return -EINVAL;
	if (!mdt_access_owns(&request->call.scope, *file))
		return -EPERM;
	return mdt_has(*file, WEFT_ATTR_UNSETTLED | WEFT_ATTR_TRUNCATING) ? -EBUSY : 0;
}

/* A repetition starts afresh. A late original does too, and makes the migration fail harmlessly. */
int mdt_serve_begin_migration(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_set_layout *set =
		mdt_request_find(request, WEFT_REC_SET_LAYOUT, sizeof(*set));
	struct mdt_stored_migration stored = { .session = request->caller->session };
	struct mdt_layout_buffer fresh, placed;
	struct mdt_migration *earlier;
	struct mdt_bytes layout;
	struct mdt_inode *file;
	int error;

	if (!set)
		return MDT_MALFORMED;
	error = check_file(mdt, request, le64_to_cpu(set->ino), &file) ?:
			mdt_template_check(mdt, mdt_tail(set))	       ?:
									 mdt_check_room(mdt);
	if (error || !mdt->has_open_ost)
		return error ?: -ENOSPC;
	earlier = find(mdt, mdt_ino(file));
	if (earlier)
		end(mdt, earlier, earlier->layout);
	if (mdt->nr_migrations >= MAX_MIGRATIONS)
		return -EBUSY;

	layout = mdt_layout_from(mdt_tail(set), mdt_next_generation(file), &fresh);
	layout = mdt_layout_place(mdt, layout, 0, MAX(le64_to_cpu(file->stored.attr.size), 1),
				  &placed);
	mdt_inode_dirty(mdt, file);
	add(mdt, mdt_ino(file), mdt_session_id(request->session), layout);
	mdt_store_put_record(mdt->store, MDT_KEY(MIGRATION, mdt_ino(file), 0), MDT_STORED_MIGRATION,
			     &stored, sizeof(stored), layout);
	weft_write(&request->reply, WEFT_REC_LAYOUT_INFO, sizeof(struct weft_layout_info),
		   layout.data, layout.size);
	return 0;
}

static __le32 generation_of(struct mdt_bytes layout)
{
	return weft_component_at(layout.data, layout.size, 0)->generation;
}

int mdt_change_end_migration(struct mdt_change *change, const void *record)
{
	const struct weft_end_migration *done = record;
	struct mdt_migration *migration = find(change->mdt, le64_to_cpu(done->ino));
	struct mdt_bytes filled = mdt_tail(done), old;
	struct mdt *mdt = change->mdt;
	struct mdt_inode *file;
	int error = check_file(mdt, change->request, le64_to_cpu(done->ino), &file);

	if (error || weft_layout_fault(filled.data, filled.size))
		return error ?: -EINVAL;
	if (!migration || migration->session != mdt_session_id(change->request->session) ||
	    generation_of(filled) != generation_of(migration->layout))
		return -ESTALE;
	mdt_change_alters(change, file, MDT_CONTENT_BIT);
	error = mdt_change_begin(change);
	if (error)
		return error;

	change->ino = mdt_ino(file);
	weft_layout_merge(migration->layout.data, migration->layout.size, filled.data, filled.size);
	old = mdt_bytes_copy(file->tail);
	mdt_inode_set_tail(mdt, file, migration->layout);
	end(mdt, migration, old);
	free(old.data);
	return 0;
}
