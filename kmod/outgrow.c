// SPDX-License-Identifier: GPL-2.0-or-later
#include "active.h"
#include "inline.h"
#include "objects.h"
#include "outgrow.h"
#include "writeback.h"

/* The references keep a folio that is written to its object from being read from the MDT again. */
struct data {
	struct folio *folios[WEFT_INLINE_FOLIOS];
	unsigned int count;
};

static int read_all(struct weft_inode *wi, struct data *data)
{
	loff_t pos = 0;

	while (pos < i_size_read(&wi->vfs)) {
		struct folio *folio =
			read_mapping_folio(wi->vfs.i_mapping, pos >> PAGE_SHIFT, NULL);

		if (IS_ERR(folio))
			return PTR_ERR(folio);
		data->folios[data->count++] = folio;
		pos = folio_pos(folio) + folio_size(folio);
	}
	return 0;
}

static void mark_dirty(const struct data *data)
{
	unsigned int i;

	for (i = 0; i < data->count; i++) {
		folio_lock(data->folios[i]);
		folio_mark_dirty(data->folios[i]);
		folio_unlock(data->folios[i]);
	}
}

static int clear_objects(struct weft_inode *wi, const struct weft_use *use)
{
	struct weft_objects_sum sum;

	if (!wi->stale_objects)
		return 0;
	return weft_writeback_wait(wi, 0, LLONG_MAX) ?:
		       weft_objects_run(wi, use, WEFT_OP_CUT, 0, MAX_LFS_FILESIZE, &sum);
}

static int copy_to_objects(struct weft_inode *wi, const struct data *data)
{
	unsigned int errors = READ_ONCE(wi->write_errors);
	int error;

	wi->stale_objects = true;
	WRITE_ONCE(wi->home, WEFT_LEAVING_MDT);
	mark_dirty(data);
	error = weft_writeback_flush(wi, 0, LLONG_MAX);
	if (!error && errors != READ_ONCE(wi->write_errors))
		error = filemap_check_wb_err(wi->vfs.i_mapping, 0) ?: -EIO;
	return error;
}

int weft_outgrow(struct weft_inode *wi, const struct weft_use *use)
{
	struct data data = {};
	int error = 0;

	if (mutex_lock_killable(&wi->size_mutex))
		return -EINTR;
	if (!weft_is_inline(wi))
		goto unlock;
	error = clear_objects(wi, use);
	/* A sync meanwhile finds clean folios, so the log must have what they hold. */
	if (!error && wi->mdt_has_data)
		error = weft_inline_store_locked(wi);
	if (!error && wi->mdt_has_data)
		error = read_all(wi, &data) ?: copy_to_objects(wi, &data);
	error = error ?: weft_inline_log_leaving(wi);

	spin_lock(&wi->lock);
	WRITE_ONCE(wi->home, error ? WEFT_IN_MDT : WEFT_IN_OBJECTS);
	wi->unsettled = !error;
	weft_activate(wi);
	spin_unlock(&wi->lock);
	if (error)
		mark_dirty(&data);
	while (data.count--)
		folio_put(data.folios[data.count]);
unlock:
	mutex_unlock(&wi->size_mutex);
	return error;
}
