// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/file.h>
#include <linux/mm.h>
#include <weft/wire_ost.h>

#include "charge.h"
#include "grant.h"
#include "mmap.h"
#include "objects.h"
#include "size.h"

#define TO_STORE (WEFT_USE_WRITE | WEFT_USE_OBJECTS | WEFT_USE_FAULT)

static vm_fault_t fault_error(int error)
{
	return error == -ENOMEM ? VM_FAULT_OOM : VM_FAULT_SIGBUS;
}

static vm_fault_t weft_fault(struct vm_fault *vmf)
{
	/* filemap_fault() may drop the mmap lock, and with it the hold on the file. */
	struct file *file = get_file(vmf->vma->vm_file);
	struct weft_inode *wi = weft_i(file_inode(file));
	struct weft_use use = {
		.flags = WEFT_USE_LINGER,
		.start = (u64)vmf->pgoff << PAGE_SHIFT,
		.length = 1,
	};
	vm_fault_t result;
	int error;

	if (vmf->flags & FAULT_FLAG_WRITE && vmf->vma->vm_flags & VM_SHARED)
		use.flags |= TO_STORE;
	error = weft_use_begin(wi, &use);
	result = error ? fault_error(error) : filemap_fault(vmf);
	if (!error)
		weft_use_end(wi, &use);
	fput(file);
	return result;
}

static vm_fault_t make_dirty(struct weft_inode *wi, struct folio *folio, loff_t pos,
			     struct weft_target *ost)
{
	loff_t size;

	if (folio_lock_killable(folio))
		return fault_error(-EINTR);
	size = i_size_read(&wi->vfs);
	if (folio->mapping != wi->vfs.i_mapping || pos >= size) {
		folio_unlock(folio);
		return VM_FAULT_NOPAGE;
	}
	if (folio_wait_writeback_killable(folio)) {
		folio_unlock(folio);
		return fault_error(-EINTR);
	}
	WRITE_ONCE(wi->was_mapped, true);
	weft_size_wrote(wi, folio_pos(folio),
			min_t(loff_t, folio_size(folio), size - folio_pos(folio)));
	weft_touch(wi);
	weft_grant_dirty(ost, folio);
	return VM_FAULT_LOCKED;
}

/* As weft_grant_cover(). Without a grant, the OST allocates the folio's blocks now. */
static struct weft_target *find_space(struct weft_inode *wi, const struct weft_use *use,
				      struct folio *folio)
{
	struct weft_target *ost = use->stays_inline ? NULL : weft_grant_cover(wi, use->start);
	u64 start = round_down(use->start, folio_size(folio));
	u64 end = min_t(u64, start + folio_size(folio), i_size_read(&wi->vfs));
	struct weft_objects_sum sum;

	if (ost || use->stays_inline || start >= end)
		return ost;
	return ERR_PTR(weft_objects_run(wi, use, WEFT_OP_ALLOCATE, start, end, &sum));
}

static vm_fault_t store_into(struct weft_inode *wi, const struct weft_use *use, struct folio *folio)
{
	struct weft_target *ost = find_space(wi, use, folio);
	vm_fault_t result;

	if (IS_ERR(ost))
		return fault_error(PTR_ERR(ost));
	filemap_invalidate_lock_shared(wi->vfs.i_mapping);
	result = make_dirty(wi, folio, use->start, ost);
	filemap_invalidate_unlock_shared(wi->vfs.i_mapping);
	return result;
}

static vm_fault_t weft_page_mkwrite(struct vm_fault *vmf)
{
	struct inode *inode = file_inode(vmf->vma->vm_file);
	struct weft_use use = {
		.flags = TO_STORE | WEFT_USE_LINGER,
		.start = (u64)vmf->pgoff << PAGE_SHIFT,
		.length = 1,
	};
	struct folio *folio = page_folio(vmf->page);
	loff_t pos = round_down(use.start, folio_size(folio));
	size_t size = clamp_t(loff_t, i_size_read(inode) - pos, 0,
			      folio_test_dirty(folio) ? 0 : folio_size(folio));
	struct weft_claim claim = { .is_fault = true };
	vm_fault_t result;
	int error;

	sb_start_pagefault(inode->i_sb);
	error = weft_charge_begin(weft_i(inode), &claim, pos, &size, false) ?:
			weft_use_begin(weft_i(inode), &use);
	if (error) {
		result = error == -EAGAIN ? VM_FAULT_NOPAGE : fault_error(error);
	} else {
		result = store_into(weft_i(inode), &use, folio);
		weft_use_end(weft_i(inode), &use);
	}
	weft_charge_end(weft_i(inode), &claim, pos + size, result == VM_FAULT_LOCKED ? size : 0);
	sb_end_pagefault(inode->i_sb);
	return result;
}

/* A recall removes every folio, so those that are cached are right while the session lasts. */
static vm_fault_t weft_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	if (!weft_session_is_trusted(weft_session_of(file_inode(vmf->vma->vm_file))))
		return 0;
	return filemap_map_pages(vmf, first, last);
}

static const struct vm_operations_struct vm_ops = {
	.fault = weft_fault,
	.map_pages = weft_map_pages,
	.page_mkwrite = weft_page_mkwrite,
};

int weft_mmap(struct file *file, struct vm_area_struct *vma)
{
	file_accessed(file);
	vma->vm_ops = &vm_ops;
	return 0;
}
