// SPDX-License-Identifier: GPL-2.0-or-later
/* A directory's operations: making, removing and moving names. */
#include <linux/namei.h>
#include <linux/slab.h>

#include "attr.h"
#include "change.h"
#include "dentry.h"
#include "session.h"
#include "writeback.h"

struct birth {
	umode_t mode;
	dev_t rdev;
	u32 flags;
	const char *path;
	struct weft_acl_value acls[2];
};

static int inherit_acls(struct inode *dir, struct birth *birth)
{
	struct posix_acl *access, *inherited;
	int error = posix_acl_create(dir, &birth->mode, &inherited, &access);

	if (error)
		return error;
	error = weft_acl_encode(&birth->acls[0], access, ACL_TYPE_ACCESS);
	return weft_acl_encode(&birth->acls[1], inherited, ACL_TYPE_DEFAULT) ?: error;
}

static int build_create(struct weft_change *change, struct inode *dir, const struct qstr *name,
			const struct birth *birth, u64 ino)
{
	size_t path_size = birth->path ? strlen(birth->path) : 0;
	size_t text_size = WEFT_ALIGN(name->len + path_size);
	size_t acls_size =
		weft_acl_record_size(birth->acls) + weft_acl_record_size(birth->acls + 1);
	bool setgid = dir->i_mode & S_ISGID;
	struct weft_create *create;
	struct weft_writer acls;
	int error;

	if (name->len > WEFT_NAME_MAX || path_size > WEFT_SYMLINK_MAX)
		return -ENAMETOOLONG;
	error = weft_change_create(change, weft_sb(dir->i_sb), WEFT_REC_CREATE, sizeof(*create),
				   text_size + acls_size);
	if (error)
		return error;
	create = change->fixed;
	*create = (struct weft_create){
		.dir = cpu_to_le64(dir->i_ino),
		.ino = cpu_to_le64(ino),
		.time = weft_now(dir),
		.mode = cpu_to_le32(birth->mode | (setgid && S_ISDIR(birth->mode) ? S_ISGID : 0)),
		.uid = cpu_to_le32(from_kuid(&init_user_ns, current_fsuid())),
		.gid = cpu_to_le32(from_kgid(&init_user_ns, setgid ? dir->i_gid : current_fsgid())),
		.rdev_major = cpu_to_le32(MAJOR(birth->rdev)),
		.rdev_minor = cpu_to_le32(MINOR(birth->rdev)),
		.flags = cpu_to_le32(birth->flags),
		.name_size = cpu_to_le16(name->len),
		.path_size = cpu_to_le16(path_size),
	};
	memset(change->tail, 0, text_size);
	memcpy(change->tail, name->name, name->len);
	if (path_size)
		memcpy(change->tail + name->len, birth->path, path_size);
	acls = weft_writer(change->tail + text_size, acls_size);
	weft_acl_write(&acls, birth->acls);
	weft_acl_write(&acls, birth->acls + 1);
	return 0;
}

/* An answered CREATE, whose error is zero or -EEXIST; or an error pointer. */
static struct weft_op *run_create(struct inode *dir, const struct qstr *name, struct birth *birth)
{
	struct weft_change change;
	u64 ino;
	int error = inherit_acls(dir, birth) ?: weft_session_take_ino(weft_sb(dir->i_sb), &ino);

	error = error ?: build_create(&change, dir, name, birth, ino);
	kvfree(birth->acls[0].bytes);
	kvfree(birth->acls[1].bytes);
	if (error)
		return ERR_PTR(error);
	weft_op_hold(change.op, dir, name->len ? WEFT_CHANGES_CONTENT : 0);
	error = weft_op_run(change.op);
	if (!error || (error == -EEXIST && change.op->result))
		return change.op;
	weft_op_put(change.op);
	return ERR_PTR(error);
}

/* The dentry is hashed and negative. */
static int make(struct inode *dir, struct dentry *dentry, struct birth *birth)
{
	struct weft_op *op = run_create(dir, &dentry->d_name, birth);
	struct dentry *alias;
	int error;

	if (IS_ERR(op))
		return PTR_ERR(op);
	d_drop(dentry);
	error = op->error;
	if (!error) {
		/* A lookup may have met a directory that was moved the moment that it was made. */
		alias = weft_dentry_splice(dentry, op);
		error = PTR_ERR_OR_ZERO(alias);
		if (!error)
			dput(alias);
	}
	weft_op_put(op);
	return error;
}

static int weft_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		      umode_t mode, dev_t rdev)
{
	return make(dir, dentry, &(struct birth){ .mode = mode, .rdev = rdev });
}

static int weft_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		       umode_t mode, bool exclusive)
{
	return make(dir, dentry, &(struct birth){ .mode = mode | S_IFREG });
}

static int weft_mkdir(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		      umode_t mode)
{
	return make(dir, dentry, &(struct birth){ .mode = mode | S_IFDIR });
}

static int weft_symlink(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			const char *path)
{
	return make(dir, dentry, &(struct birth){ .mode = S_IFLNK | 0777, .path = path });
}

/* A file that is opened to write is about to be written. */
static u32 create_flags(const struct file *file)
{
	return (file->f_flags & O_ACCMODE) == O_RDONLY ? 0 : WEFT_CREATE_PREPARE;
}

/* Tries the create first: one request, whether or not the name exists. */
static int weft_atomic_open(struct inode *dir, struct dentry *dentry, struct file *file,
			    unsigned int flags, umode_t mode)
{
	struct birth birth = { .mode = mode | S_IFREG, .flags = create_flags(file) };
	struct dentry *alias;
	struct weft_op *op;
	bool created;

	if (!(flags & O_CREAT)) {
		alias = d_in_lookup(dentry) ? weft_lookup(dir, dentry, 0) : NULL;
		return IS_ERR(alias) ? PTR_ERR(alias) : finish_no_open(file, alias);
	}
	op = run_create(dir, &dentry->d_name, &birth);
	if (IS_ERR(op))
		return PTR_ERR(op);
	created = !op->error;
	if (!d_in_lookup(dentry))
		d_drop(dentry);
	alias = weft_dentry_splice(dentry, op);
	weft_op_put(op);
	if (IS_ERR(alias))
		return PTR_ERR(alias);
	if (created)
		file->f_mode |= FMODE_CREATED;
	return finish_no_open(file, alias);
}

static int weft_tmpfile(struct mnt_idmap *idmap, struct inode *dir, struct file *file, umode_t mode)
{
	struct birth birth = { .mode = mode, .flags = WEFT_CREATE_UNNAMED | create_flags(file) };
	struct weft_op *op = run_create(dir, &(struct qstr)QSTR_INIT("", 0), &birth);
	struct inode *inode;

	if (IS_ERR(op))
		return PTR_ERR(op);
	inode = op->error ? ERR_PTR(-EIO) : weft_op_inode(op);
	weft_op_put(op);
	if (IS_ERR(inode))
		return PTR_ERR(inode);
	/* d_tmpfile() takes a link away. */
	set_nlink(inode, 1);
	d_tmpfile(file, inode);
	return finish_open_simple(file, 0);
}

static int build_link(struct weft_change *change, u16 type, struct inode *dir,
		      const struct dentry *dentry, struct inode *inode)
{
	struct weft_link *link;
	int error = weft_change_create(change, weft_sb(dir->i_sb), type, sizeof(*link),
				       dentry->d_name.len);

	if (error)
		return error;
	link = change->fixed;
	link->dir = cpu_to_le64(dir->i_ino);
	link->ino = cpu_to_le64(inode->i_ino);
	link->time = weft_now(dir);
	if (type == WEFT_REC_UNLINK && S_ISDIR(inode->i_mode))
		link->flags = cpu_to_le32(WEFT_UNLINK_DIR);
	memcpy(change->tail, dentry->d_name.name, dentry->d_name.len);
	weft_op_hold(change->op, dir, WEFT_CHANGES_CONTENT);
	weft_op_hold(change->op, inode, WEFT_CHANGES_IDENTITY);
	return 0;
}

/* A name that publishes a file must not outlive the file's data, should this client crash. */
static int flush_before_naming(struct inode *inode)
{
	return S_ISREG(inode->i_mode) ? weft_writeback_flush(weft_i(inode), 0, LLONG_MAX) : 0;
}

static int weft_link(struct dentry *old, struct inode *dir, struct dentry *dentry)
{
	struct inode *inode = d_inode(old);
	struct weft_change change;
	int error = flush_before_naming(inode) ?:
			    build_link(&change, WEFT_REC_LINK, dir, dentry, inode);

	if (error)
		return error;
	error = weft_op_run(change.op);
	if (!error) {
		ihold(inode);
		weft_dentry_vouch(dentry, change.op);
		d_drop(dentry);
		d_add(dentry, inode);
	}
	weft_op_put(change.op);
	return error;
}

static int weft_unlink(struct inode *dir, struct dentry *dentry)
{
	struct weft_change change;
	int error = build_link(&change, WEFT_REC_UNLINK, dir, dentry, d_inode(dentry));

	if (error)
		return error;
	error = weft_op_run(change.op);
	if (!error || error == -ENOENT)
		d_drop(dentry);
	weft_op_put(change.op);
	return error;
}

static int build_rename(struct weft_change *change, struct dentry *old, struct dentry *new,
			unsigned int flags)
{
	struct inode *old_dir = d_inode(old->d_parent), *new_dir = d_inode(new->d_parent);
	struct weft_rename *rename;
	int error = weft_change_create(change, weft_sb(old->d_sb), WEFT_REC_RENAME, sizeof(*rename),
				       old->d_name.len + new->d_name.len);

	if (error)
		return error;
	rename = change->fixed;
	*rename = (struct weft_rename){
		.old_dir = cpu_to_le64(old_dir->i_ino),
		.new_dir = cpu_to_le64(new_dir->i_ino),
		.ino = cpu_to_le64(d_inode(old)->i_ino),
		.replaced_ino = cpu_to_le64(d_inode(new) ? d_inode(new)->i_ino : 0),
		.time = weft_now(old_dir),
		.flags = cpu_to_le32((flags & RENAME_NOREPLACE ? WEFT_RENAME_NOREPLACE : 0) |
				     (flags & RENAME_EXCHANGE ? WEFT_RENAME_EXCHANGE : 0)),
		.old_name_size = cpu_to_le32(old->d_name.len),
	};
	memcpy(change->tail, old->d_name.name, old->d_name.len);
	memcpy(change->tail + old->d_name.len, new->d_name.name, new->d_name.len);
	weft_op_hold(change->op, old_dir, WEFT_CHANGES_CONTENT);
	weft_op_hold(change->op, new_dir, WEFT_CHANGES_CONTENT);
	weft_op_hold(change->op, d_inode(old), WEFT_CHANGES_IDENTITY);
	weft_op_hold(change->op, d_inode(new), WEFT_CHANGES_IDENTITY);
	return 0;
}

static int weft_rename(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
		       struct inode *new_dir, struct dentry *new, unsigned int flags)
{
	struct weft_change change;
	int error;

	if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;
	error = flush_before_naming(d_inode(old));
	if (!error && flags & RENAME_EXCHANGE)
		error = flush_before_naming(d_inode(new));
	error = error ?: build_rename(&change, old, new, flags);
	if (error)
		return error;
	error = weft_op_run(change.op);
	/* The VFS moves the dentries next. A name that stood for another inode has been recalled. */
	if (!error && le64_to_cpu(change.op->result->ino) == d_inode(old)->i_ino)
		weft_dentry_vouch(old, change.op);
	weft_op_put(change.op);
	return error;
}

const struct inode_operations weft_dir_inode_ops = {
	WEFT_ATTR_OPERATIONS,	 WEFT_ACL_OPERATIONS,
	.lookup = weft_lookup,	 .atomic_open = weft_atomic_open,
	.create = weft_create,	 .tmpfile = weft_tmpfile,
	.mknod = weft_mknod,	 .mkdir = weft_mkdir,
	.symlink = weft_symlink, .link = weft_link,
	.unlink = weft_unlink,	 .rmdir = weft_unlink,
	.rename = weft_rename,
};
