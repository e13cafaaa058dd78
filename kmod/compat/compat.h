/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives all kernels one spelling of each thing. Nothing outside this folder tests for a kernel. */
#ifndef WEFT_COMPAT_H
#define WEFT_COMPAT_H

#include <linux/fs.h>
#include <linux/pagemap.h>
#include <linux/posix_acl_xattr.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/writeback.h>
#include <linux/xattr.h>

#include "probed.h"

#ifdef HAVE_HEX_H
#include <linux/hex.h>
#endif

#ifdef HAVE_FOLIO_BATCH_H
#include <linux/folio_batch.h>
#else
#include <linux/pagevec.h>
#endif

#ifndef HAVE_MNT_IDMAP
#define mnt_idmap user_namespace
#define nop_mnt_idmap init_user_ns
#endif

#ifndef HAVE_TIME_ACCESSORS
#define inode_get_atime(inode) ((inode)->i_atime)
#define inode_get_mtime(inode) ((inode)->i_mtime)
#define inode_set_atime_to_ts(inode, time) ((inode)->i_atime = (time))
#define inode_set_mtime_to_ts(inode, time) ((inode)->i_mtime = (time))
#endif

#if defined(HAVE_UPDATE_TIME_TYPE)
#define WEFT_UPDATE_TIME(name) \
	int name(struct inode *inode, enum fs_update_time type, unsigned int flags)
#define WEFT_UPDATES_ATIME (type == FS_UPD_ATIME)
#elif defined(HAVE_UPDATE_TIME_NOW)
#define WEFT_UPDATE_TIME(name) int name(struct inode *inode, int flags)
#define WEFT_UPDATES_ATIME (flags & S_ATIME)
#else
#define WEFT_UPDATE_TIME(name) int name(struct inode *inode, struct timespec64 *now, int flags)
#define WEFT_UPDATES_ATIME (flags & S_ATIME)
#endif

#ifdef HAVE_REVALIDATE_NAME
#define WEFT_D_REVALIDATE(name)                                                            \
	int name(struct inode *dir, const struct qstr *stable_name, struct dentry *dentry, \
		 unsigned int flags)
#else
#define WEFT_D_REVALIDATE(name) int name(struct dentry *dentry, unsigned int flags)
#endif

#ifdef HAVE_MKDIR_DENTRY
#define WEFT_MKDIR(name)                                                                       \
	struct dentry *name(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, \
			    umode_t mode)
#define weft_mkdir_result(error) ERR_PTR(error)
#else
#define WEFT_MKDIR(name) \
	int name(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode)
#define weft_mkdir_result(error) (error)
#endif

#ifndef HAVE_DEFAULT_D_OP
#define set_default_d_op(sb, ops) ((sb)->s_d_op = (ops))
#endif

#ifndef HAVE_INODE_STATE
#define inode_state_read_once(inode) READ_ONCE((inode)->i_state)
#endif

/* It went away when a filesystem without ->setlease() came to refuse leases. */
#ifndef HAVE_NOSETLEASE
#define simple_nosetlease NULL
#endif

#ifndef HAVE_FILLATTR_MASK
#define generic_fillattr(idmap, mask, inode, stat) \
	((void)(mask), generic_fillattr(idmap, inode, stat))
#endif

#ifdef HAVE_INODE_ACL
#define WEFT_ACL_OPERATIONS .get_inode_acl = weft_acl_get, .set_acl = weft_acl_set
#define WEFT_ACL_HANDLERS
#define weft_acl_target dentry
#define weft_acl_inode(target) d_inode(target)
#else
#define WEFT_ACL_OPERATIONS .get_acl = weft_acl_get, .set_acl = weft_acl_set
#define WEFT_ACL_HANDLERS &posix_acl_access_xattr_handler, &posix_acl_default_xattr_handler,
#define weft_acl_target inode
#define weft_acl_inode(target) (target)
#define get_inode_acl get_acl
#endif

#ifdef HAVE_FILE_KATTR
#define fileattr file_kattr
#endif

/* @size bytes for kvfree(), or NULL. */
static inline void *weft_acl_to_xattr(const struct posix_acl *acl, size_t size)
{
#ifdef HAVE_ACL_TO_NEW_XATTR
	return posix_acl_to_xattr(&init_user_ns, acl, &size, GFP_KERNEL);
#else
	void *bytes = kvmalloc(size, GFP_KERNEL);

	if (bytes)
		posix_acl_to_xattr(&init_user_ns, acl, bytes, size);
	return bytes;
#endif
}

#ifdef HAVE_LOCK_CORE
#include <linux/filelock.h>
#define weft_fl(lock, field) ((lock)->c.flc_##field)
#define weft_for_each_lock(lock, head) list_for_each_entry(lock, head, c.flc_list)
#else
#define weft_fl(lock, field) ((lock)->fl_##field)
#define weft_for_each_lock(lock, head) list_for_each_entry(lock, head, fl_list)
#endif

#ifdef HAVE_FILEMAP_SPLICE_READ
#define WEFT_SPLICE_READ(own) (own)
#else
/* It goes through ->read_iter(), which takes the lease. */
#define WEFT_SPLICE_READ(own) (1 ? generic_file_splice_read : (own))
#define filemap_splice_read generic_file_splice_read
#define copy_splice_read generic_file_splice_read
#endif

#ifndef HAVE_SPLICE_COPY_FILE_RANGE
#define splice_copy_file_range(from, from_pos, to, to_pos, length) \
	generic_copy_file_range(from, from_pos, to, to_pos, length, 0)
#endif

#ifndef HAVE_FOLIO_ORDER_RANGE
static inline void mapping_set_folio_order_range(struct address_space *mapping, int min, int max)
{
}

static inline int fgf_set_order(size_t size)
{
	return 0;
}
#endif

#ifndef HAVE_COPY_FOLIO_ATOMIC
#define copy_folio_from_iter_atomic(folio, offset, size, from) \
	copy_page_from_iter_atomic(&(folio)->page, offset, size, from)
#endif

#ifndef HAVE_FLUSH_RANGE
static inline int filemap_flush_range(struct address_space *mapping, loff_t first, loff_t last)
{
	struct writeback_control wbc = {
		.sync_mode = WB_SYNC_NONE,
		.nr_to_write = LONG_MAX,
		.range_start = first,
		.range_end = last,
	};

	return filemap_fdatawrite_wbc(mapping, &wbc);
}
#endif

/* The folio to write at @pos, locked, or NULL for want of memory. */
static inline struct folio *weft_grab_folio(struct address_space *mapping, loff_t pos, size_t size)
{
	struct folio *folio;

	folio = __filemap_get_folio(mapping, pos >> PAGE_SHIFT,
				    FGP_LOCK | FGP_WRITE | FGP_CREAT | fgf_set_order(size),
				    mapping_gfp_mask(mapping));
	return IS_ERR(folio) ? NULL : folio;
}

/* The cached folio at @pos, locked, or NULL. */
static inline struct folio *weft_find_folio(struct address_space *mapping, loff_t pos)
{
	struct folio *folio = filemap_lock_folio(mapping, pos >> PAGE_SHIFT);

	return IS_ERR(folio) ? NULL : folio;
}

#endif
