// SPDX-License-Identifier: GPL-2.0-or-later
#include "commit.h"
#include "dentry.h"
#include "export.h"
#include "lease.h"
#include "oplog.h"

/* A handle's type is its length in words: the inode's number, and perhaps its directory's. */
#define PLAIN 2
#define WITH_PARENT 4
#define TYPE_BASE 0x80

static int weft_encode_fh(struct inode *inode, u32 *words, int *length, struct inode *parent)
{
	int room = *length;

	*length = parent ? WITH_PARENT : PLAIN;
	if (room < *length)
		return FILEID_INVALID;
	words[0] = lower_32_bits(inode->i_ino);
	words[1] = upper_32_bits(inode->i_ino);
	if (parent) {
		words[2] = lower_32_bits(parent->i_ino);
		words[3] = upper_32_bits(parent->i_ino);
	}
	return TYPE_BASE + *length;
}

/* One without names is found only while it is open here. */
static struct dentry *decode(struct super_block *sb, const u32 *words)
{
	u64 ino = (u64)words[1] << 32 | words[0];
	struct dentry *alias;
	struct inode *inode;
	int error;

	if (!weft_cluster_has(weft_sb(sb), WEFT_TARGET(WEFT_MDT, WEFT_INO_MDT(ino))))
		return ERR_PTR(-ESTALE);
	inode = ilookup(sb, ino) ?: weft_fetch_inode(weft_sb(sb), ino, NULL);
	if (IS_ERR(inode))
		return ERR_CAST(inode);
	error = weft_refresh_identity(weft_i(inode));
	if (!error && inode->i_nlink)
		return d_obtain_alias(inode);
	alias = error ? ERR_PTR(error) : d_find_any_alias(inode);
	iput(inode);
	if (!IS_ERR_OR_NULL(alias) && d_count(alias) == 1) {
		dput(alias);
		alias = NULL;
	}
	return alias ?: ERR_PTR(-ESTALE);
}

static struct dentry *weft_fh_to_dentry(struct super_block *sb, struct fid *fid, int length,
					int type)
{
	if (length < PLAIN || (type != TYPE_BASE + PLAIN && type != TYPE_BASE + WITH_PARENT))
		return NULL;
	return decode(sb, fid->raw);
}

static struct dentry *weft_fh_to_parent(struct super_block *sb, struct fid *fid, int length,
					int type)
{
	if (length < WITH_PARENT || type != TYPE_BASE + WITH_PARENT)
		return NULL;
	return decode(sb, fid->raw + PLAIN);
}

static struct dentry *weft_get_parent(struct dentry *child)
{
	return d_obtain_alias(weft_lookup_inode(d_inode(child), "..", 2));
}

/* An NFS server answers a change only when it is durable. */
static int weft_commit_metadata(struct inode *inode)
{
	int error = S_ISREG(inode->i_mode) ? weft_commit(weft_i(inode), 0) : 0;

	return error ?: weft_oplog_sync_all(weft_sb(inode->i_sb), NULL);
}

const struct export_operations weft_export_ops = {
	.encode_fh = weft_encode_fh,
	.fh_to_dentry = weft_fh_to_dentry,
	.fh_to_parent = weft_fh_to_parent,
	.get_parent = weft_get_parent,
	.commit_metadata = weft_commit_metadata,
	.flags = EXPORT_OP_NOATOMIC_ATTR | EXPORT_OP_NOWCC | EXPORT_OP_REMOTE_FS,
};
