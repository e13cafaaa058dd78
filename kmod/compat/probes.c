// SPDX-License-Identifier: GPL-2.0-or-later
/* Each section that compiles becomes a HAVE_ macro in probed.h. */
#include <linux/fs.h>
#include <linux/pagemap.h>

int probe(struct inode *inode);

#ifdef PROBE_MNT_IDMAP
int probe(struct inode *inode)
{
	return generic_permission(&nop_mnt_idmap, inode, 0);
}
#endif

#ifdef PROBE_TIME_ACCESSORS
int probe(struct inode *inode)
{
	return inode_get_mtime(inode).tv_nsec;
}
#endif

#ifdef PROBE_UPDATE_TIME_NOW
int probe(struct inode *inode)
{
	return inode->i_op->update_time(inode, 0);
}
#endif

#ifdef PROBE_FILLATTR_MASK
int probe(struct inode *inode)
{
	generic_fillattr(NULL, 0, inode, NULL);
	return 0;
}
#endif

#ifdef PROBE_INODE_ACL
int probe(struct inode *inode)
{
	return !inode->i_op->get_inode_acl;
}
#endif

#ifdef PROBE_LOCK_CORE
#include <linux/filelock.h>
int probe(struct inode *inode)
{
	return sizeof(struct file_lock_core);
}
#endif

#ifdef PROBE_FILEMAP_SPLICE_READ
int probe(struct inode *inode)
{
	return filemap_splice_read(NULL, NULL, NULL, 0, 0) +
	       copy_splice_read(NULL, NULL, NULL, 0, 0);
}
#endif

#ifdef PROBE_SPLICE_COPY_FILE_RANGE
#include <linux/splice.h>
int probe(struct inode *inode)
{
	return splice_copy_file_range(NULL, 0, NULL, 0, 0);
}
#endif

#ifdef PROBE_FOLIO_ORDER_RANGE
int probe(struct inode *inode)
{
	mapping_set_folio_order_range(inode->i_mapping, 0, 0);
	return 0;
}
#endif

#ifdef PROBE_FILE_KATTR
#include <linux/fileattr.h>
int probe(struct inode *inode)
{
	return sizeof(struct file_kattr);
}
#endif

#ifdef PROBE_FOLIO_BATCH_H
#include <linux/folio_batch.h>
int probe(struct inode *inode)
{
	return sizeof(struct folio_batch);
}
#endif

#ifdef PROBE_UPDATE_TIME_TYPE
int probe(struct inode *inode)
{
	return inode->i_op->update_time(inode, FS_UPD_ATIME, 0);
}
#endif

#ifdef PROBE_REVALIDATE_NAME
int probe(struct inode *inode)
{
	return inode->i_sb->s_root->d_op->d_revalidate(inode, NULL, NULL, 0);
}
#endif

#ifdef PROBE_MKDIR_DENTRY
int probe(struct inode *inode)
{
	return inode->i_op->mkdir(NULL, inode, NULL, 0)->d_flags;
}
#endif

#ifdef PROBE_DEFAULT_D_OP
int probe(struct inode *inode)
{
	set_default_d_op(inode->i_sb, NULL);
	return 0;
}
#endif

#ifdef PROBE_INODE_STATE
int probe(struct inode *inode)
{
	return inode_state_read_once(inode);
}
#endif

#ifdef PROBE_NOSETLEASE
int probe(struct inode *inode)
{
	return simple_nosetlease(NULL, 0, NULL, NULL);
}
#endif

#ifdef PROBE_ACL_TO_NEW_XATTR
#include <linux/posix_acl_xattr.h>
int probe(struct inode *inode)
{
	return *(char *)posix_acl_to_xattr(NULL, NULL, NULL, GFP_KERNEL);
}
#endif

#ifdef PROBE_HEX_H
#include <linux/hex.h>
int probe(struct inode *inode)
{
	return hex_to_bin('0');
}
#endif

#ifdef PROBE_COPY_FOLIO_ATOMIC
#include <linux/uio.h>
int probe(struct inode *inode)
{
	return copy_folio_from_iter_atomic(NULL, 0, 0, NULL);
}
#endif

#ifdef PROBE_FLUSH_RANGE
int probe(struct inode *inode)
{
	return filemap_flush_range(inode->i_mapping, 0, 0);
}
#endif
