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
