// SPDX-License-Identifier: GPL-2.0-or-later
#include "change.h"
#include "lease.h"
#include "project.h"

int weft_fileattr_get(struct dentry *dentry, struct fileattr *attr)
{
	struct weft_inode *wi = weft_i(d_inode(dentry));
	int error = weft_refresh_identity(wi);
	u32 project = READ_ONCE(wi->project);

	fileattr_fill_xflags(attr, project && d_is_dir(dentry) ? FS_XFLAG_PROJINHERIT : 0);
	attr->fsx_projid = project;
	return error;
}

int weft_fileattr_set(struct mnt_idmap *idmap, struct dentry *dentry, struct fileattr *attr)
{
	struct inode *inode = d_inode(dentry);
	struct weft_set_project *set;
	struct weft_change change;
	int error;

	if (attr->flags & ~FS_PROJINHERIT_FL || attr->fsx_xflags & ~FS_XFLAG_PROJINHERIT ||
	    attr->fsx_extsize || attr->fsx_cowextsize)
		return -EOPNOTSUPP;
	if (attr->fsx_projid == READ_ONCE(weft_i(inode)->project))
		return 0;
	/* An owner could otherwise escape the project's quota. */
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	error = weft_change_create(&change, weft_session_of(inode), WEFT_REC_SET_PROJECT,
				   sizeof(*set), 0);
	if (error)
		return error;
	set = change.fixed;
	set->ino = cpu_to_le64(inode->i_ino);
	set->time = weft_now(inode);
	set->project = cpu_to_le32(attr->fsx_projid);
	weft_op_hold(change.op, inode,
		     WEFT_CHANGES_IDENTITY | (d_is_dir(dentry) ? WEFT_CHANGES_CONTENT : 0));
	error = weft_op_run(change.op);
	weft_op_put(change.op);
	return error;
}
