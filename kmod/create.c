// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "acl.h"
#include "change.h"
#include "create.h"
#include "dentry.h"
#include "prefetch.h"
#include "quota.h"
#include "scope.h"
#include "session.h"
#include "shards.h"
#include "striping.h"
#include "xattr.h"

struct birth {
	umode_t mode;
	dev_t rdev;
	u32 flags;
	const char *path;
	struct weft_striping striping; /* of a directory, unless its count is zero */

	/* Filled in by conceive(). */
	u64 cookie;
	struct weft_session *holder; /* of the name, where the inode is born */
	struct weft_acl_value acls[2];
	struct weft_create record;
	size_t text_size, acls_size;
	struct weft_claim claim;
	bool over_quota; /* which is no error if the name exists */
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

static void choose_owners(struct inode *dir, struct weft_create *create)
{
	const struct cred *own = weft_squash_begin(dir->i_sb);
	kgid_t gid = current_fsgid();

	if (dir->i_mode & S_ISGID)
		gid = dir->i_gid;
	else if (weft_sb(dir->i_sb)->nobody && gid_eq(gid, GLOBAL_ROOT_GID))
		gid = KGIDT_INIT(WEFT_NOBODY);
	create->uid = cpu_to_le32(from_kuid(&init_user_ns, current_fsuid()));
	create->gid = cpu_to_le32(from_kgid(&init_user_ns, gid));
	weft_squash_end(own);
}

static int claim_quota(struct inode *dir, struct birth *birth)
{
	const u32 ids[WEFT_QUOTA_TYPES] = { le32_to_cpu(birth->record.uid),
					    le32_to_cpu(birth->record.gid),
					    READ_ONCE(weft_i(dir)->project) };
	int error = weft_quota_claim(weft_sb(dir->i_sb), &birth->claim, ids, 0, 1);

	birth->over_quota = error == -EDQUOT;
	/* Only MDT 0 knows the limits. */
	if (birth->over_quota && weft_has_several_mdts(weft_sb(dir->i_sb)))
		birth->record.flags |= cpu_to_le32(WEFT_CREATE_OVER_QUOTA);
	return birth->over_quota ? 0 : error;
}

static int choose_number(struct inode *dir, struct birth *birth)
{
	int error;
	u64 ino;

	birth->holder = weft_shards_holder(weft_i(dir), birth->cookie);
	if (IS_ERR(birth->holder))
		return PTR_ERR(birth->holder);
	error = weft_session_take_ino(birth->holder, &ino);
	if (!error)
		birth->record.ino = cpu_to_le64(ino);
	return error;
}

/* Whatever it returns, end_birth() follows. */
static int conceive(struct inode *dir, const struct qstr *name, struct birth *birth)
{
	size_t path_size = birth->path ? strlen(birth->path) : 0;
	bool setgid = dir->i_mode & S_ISGID;
	int error;

	if (name->len > WEFT_NAME_MAX || path_size > WEFT_SYMLINK_MAX)
		return -ENAMETOOLONG;
	if (weft_sb(dir->i_sb)->nobody && (S_ISCHR(birth->mode) || S_ISBLK(birth->mode)))
		return -EPERM;
	error = inherit_acls(dir, birth);
	if (error)
		return error;
	birth->text_size = WEFT_ALIGN(name->len + path_size);
	birth->acls_size =
		weft_acl_record_size(birth->acls) + weft_acl_record_size(birth->acls + 1);
	birth->record = (struct weft_create){
		.dir = cpu_to_le64(dir->i_ino),
		.time = weft_now(dir),
		.mode = cpu_to_le32(birth->mode | (setgid && S_ISDIR(birth->mode) ? S_ISGID : 0)),
		.rdev_major = cpu_to_le32(MAJOR(birth->rdev)),
		.rdev_minor = cpu_to_le32(MINOR(birth->rdev)),
		.flags = cpu_to_le32(birth->flags),
		.name_size = cpu_to_le16(name->len),
		.path_size = cpu_to_le16(path_size),
	};
	choose_owners(dir, &birth->record);
	birth->cookie = name->len ? weft_cookie_of(weft_i(dir), name) : WEFT_FIRST_COOKIE;
	return choose_number(dir, birth) ?: claim_quota(dir, birth);
}

static void end_birth(struct inode *dir, struct birth *birth, bool created)
{
	weft_quota_end(weft_sb(dir->i_sb), &birth->claim, created);
	kvfree(birth->acls[0].bytes);
	kvfree(birth->acls[1].bytes);
}

static void write_acls(const struct birth *birth, struct weft_writer writer)
{
	weft_acl_write(&writer, birth->acls);
	weft_acl_write(&writer, birth->acls + 1);
}

static size_t striping_size(const struct birth *birth)
{
	return birth->striping.count ? WEFT_RECORD_SIZE(sizeof(birth->striping), 0) : 0;
}

static size_t tail_size(const struct birth *birth)
{
	return birth->text_size + birth->acls_size + striping_size(birth);
}

static void write_record(struct weft_create *create, const struct qstr *name,
			 const struct birth *birth)
{
	char *tail = (char *)weft_record_tail(weft_record_of(create));
	struct weft_writer rest =
		weft_writer(tail + birth->text_size + birth->acls_size, striping_size(birth));
	struct weft_striping *striping =
		weft_write(&rest, WEFT_REC_STRIPING, sizeof(*striping), NULL, 0);

	if (striping)
		*striping = birth->striping;
	*create = birth->record;
	memset(tail, 0, birth->text_size);
	memcpy(tail, name->name, name->len);
	if (birth->path)
		memcpy(tail + name->len, birth->path, le16_to_cpu(create->path_size));
	write_acls(birth, weft_writer(tail + birth->text_size, birth->acls_size));
}

/* The inode as the MDT will make it, or NULL. */
static struct inode *foresee(struct inode *dir, const struct birth *birth)
{
	const struct weft_create *create = &birth->record;
	bool is_dir = S_ISDIR(birth->mode);
	struct weft_attr attr = {
		.ino = create->ino,
		.size = cpu_to_le64(is_dir ? WEFT_DIRECTORY_SIZE : le16_to_cpu(create->path_size)),
		.atime = create->time,
		.mtime = create->time,
		.ctime = create->time,
		.btime = create->time,
		.mode = create->mode,
		.uid = create->uid,
		.gid = create->gid,
		.nlink = cpu_to_le32(is_dir ? 2 : 1),
		.rdev_major = create->rdev_major,
		.rdev_minor = create->rdev_minor,
		.project = cpu_to_le32(weft_i(dir)->project),
	};
	struct inode *inode = weft_inode_new(weft_session_of(dir), &attr);
	struct weft_writer xattrs = {};

	if (!inode)
		return NULL;
	if (is_dir) {
		weft_i(inode)->names.end = WEFT_END_COOKIE;
		weft_i(inode)->files_inline = READ_ONCE(weft_i(dir)->files_inline);
		weft_i(inode)->spreads_among = READ_ONCE(weft_i(dir)->spreads_among);
	}
	if (birth->path)
		inode->i_link = kstrdup(birth->path, GFP_KERNEL_ACCOUNT);
	if (birth->acls_size)
		xattrs = weft_xattrs_seed(weft_i(inode), birth->acls_size);
	if (xattrs.size != birth->acls_size) {
		iput(inode);
		return NULL;
	}
	write_acls(birth, xattrs);
	return inode;
}

/* After an MDT has joined, one mkdir is sent to learn whether the directory spreads now. */
static bool stays_with_parent(struct inode *dir, const struct birth *birth)
{
	const struct weft_inode *wi = weft_i(dir);

	return !birth->striping.count && !READ_ONCE(wi->spreads) &&
	       READ_ONCE(wi->spreads_among) == READ_ONCE(weft_mount_of(wi)->cluster.nr_mdts);
}

static bool may_log(struct inode *dir, const struct birth *birth)
{
	const struct weft_oplog *log = &weft_session_of(dir)->oplog;

	if (!weft_change_may_log(dir, WEFT_CONTENT) || !READ_ONCE(log->allowance) ||
	    birth->acls_size > PAGE_SIZE || birth->over_quota ||
	    birth->holder != weft_session_of(dir) ||
	    (S_ISDIR(birth->mode) && !stays_with_parent(dir, birth)))
		return false;
	/* That is allowed only while the directory is setgid, which another node may end. */
	if (weft_sb(dir->i_sb)->nobody && !birth->record.gid)
		return false;
	return !S_ISREG(birth->mode) ||
	       (birth->flags & WEFT_CREATE_INLINE && READ_ONCE(weft_i(dir)->files_inline) &&
		READ_ONCE(log->allows_inline));
}

/* The dentry is hashed and negative. Returns 0, an error, or 1 if the MDT must be asked. */
static int log_create(struct inode *dir, struct dentry *dentry, const struct birth *birth)
{
	struct inode *inode = may_log(dir, birth) ? foresee(dir, birth) : NULL;
	struct weft_session *session = weft_session_of(dir);
	struct weft_create *create;

	if (!inode)
		return 1;
	create = weft_oplog_begin(session, WEFT_REC_CREATE, sizeof(*create), tail_size(birth));
	if (IS_ERR(create)) {
		iput(inode);
		return PTR_ERR(create);
	}
	if (!weft_change_claim(dir, WEFT_CONTENT, dentry->d_time)) {
		weft_oplog_cancel(session);
		iput(inode);
		return 1;
	}
	write_record(create, &dentry->d_name, birth);
	weft_inode_adopt(weft_i(inode));
	spin_lock(&weft_i(inode)->lock);
	weft_oplog_claim(weft_i(inode), WEFT_IDENTITY);
	weft_oplog_claim(weft_i(inode), WEFT_CONTENT);
	spin_unlock(&weft_i(inode)->lock);
	weft_change_touch_dir(dir, S_ISDIR(birth->mode), &create->time);
	weft_oplog_end(session, false);
	weft_names_set(weft_i(dir), &dentry->d_name, inode);
	d_instantiate(dentry, inode);
	return 0;
}

/* An answered CREATE, whose error is zero or -EEXIST; or an error pointer. */
static struct weft_op *ask_holder(struct inode *dir, const struct qstr *name,
				  const struct birth *birth)
{
	struct weft_session *session = birth->holder;
	struct weft_change change;
	int error = weft_change_create(&change, session, WEFT_REC_CREATE, sizeof(birth->record),
				       tail_size(birth));

	if (error)
		return ERR_PTR(error);
	write_record(change.fixed, name, birth);
	change.op->call.after = READ_ONCE(session->oplog.barrier);
	weft_op_show_capability(change.op, dir);
	weft_op_hold(change.op, dir, name->len ? WEFT_CHANGES_CONTENT : 0);
	error = weft_op_run(change.op);
	if (!error || (error == -EEXIST && change.op->result))
		return change.op;
	weft_op_put(change.op);
	return ERR_PTR(error);
}

/* The same, from whichever MDT holds the name. */
static struct weft_op *run_create(struct inode *dir, const struct qstr *name, struct birth *birth)
{
	for (;;) {
		struct weft_op *op = ask_holder(dir, name, birth);
		int error;

		if (op != ERR_PTR(-EREMOTE))
			return op;
		error = weft_shards_redirect(weft_i(dir), birth->cookie, birth->holder) ?:
				choose_number(dir, birth);
		if (error)
			return ERR_PTR(error);
	}
}

/* Returns as above. *@inode, which has the name, is referenced or an error pointer. */
static struct weft_op *create_or_find(struct inode *dir, const struct qstr *name,
				      struct birth *birth, struct inode **inode)
{
	u64 gone = 0;

	for (;;) {
		struct weft_op *op = run_create(dir, name, birth);

		if (IS_ERR(op))
			return op;
		*inode = weft_named_inode(op);
		if (!op->error || !weft_name_has_moved_on(op, *inode, &gone))
			return op;
		weft_op_put(op);
	}
}

static void note_birth(struct inode *dir, const struct qstr *name, struct inode *inode)
{
	struct weft_inode *wi = weft_i(inode);

	weft_names_set(weft_i(dir), name, inode);
	wi->born_shared = S_ISREG(inode->i_mode) &&
			  READ_ONCE(weft_i(dir)->lease[WEFT_CONTENT].mode) != WEFT_WRITE;
}

/* Returns as ->lookup() does, and says whether the name is new. */
static struct dentry *ask_to_create(struct inode *dir, struct dentry *dentry, struct birth *birth,
				    bool *created)
{
	struct inode *inode;
	struct weft_op *op = create_or_find(dir, &dentry->d_name, birth, &inode);
	struct dentry *alias;

	if (IS_ERR(op))
		return ERR_CAST(op);
	*created = !op->error;
	if (!d_in_lookup(dentry))
		d_drop(dentry);
	/* A lookup may have met a directory that was moved the moment that it was made. */
	alias = weft_dentry_splice(dir, dentry, inode, op);
	inode = IS_ERR(alias) ? NULL : d_inode(alias ?: dentry);
	if (*created && inode)
		note_birth(dir, &dentry->d_name, inode);
	else if (*created)
		weft_names_drop(weft_i(dir));
	if (*created && inode && S_ISDIR(inode->i_mode) && weft_op_state(op, inode->i_ino))
		weft_names_start_empty(weft_i(inode), le64_to_cpu(op->result->seq));
	weft_op_put(op);
	return alias;
}

static struct dentry *create(struct inode *dir, struct dentry *dentry, struct birth *birth,
			     bool *created)
{
	int result = conceive(dir, &dentry->d_name, birth);
	struct dentry *alias;

	if (!result)
		result = d_unhashed(dentry) || d_in_lookup(dentry) ? 1 :
								     log_create(dir, dentry, birth);
	*created = !result;
	alias = result > 0 ? ask_to_create(dir, dentry, birth, created) : ERR_PTR(result);
	end_birth(dir, birth, *created);
	return alias;
}

/* The dentry is hashed and negative. */
static int make(struct inode *dir, struct dentry *dentry, struct birth *birth)
{
	bool created;
	struct dentry *alias = create(dir, dentry, birth, &created);

	/* Another client may remove a directory between its birth on another MDT and its LEASE. */
	if (created && S_ISDIR(birth->mode) && alias == ERR_PTR(-ESTALE))
		return 0;
	if (IS_ERR(alias))
		return PTR_ERR(alias);
	dput(alias);
	return created ? 0 : -EEXIST;
}

int weft_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode,
	       dev_t rdev)
{
	return make(dir, dentry, &(struct birth){ .mode = mode, .rdev = rdev });
}

int weft_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode,
		bool exclusive)
{
	return make(dir, dentry,
		    &(struct birth){ .mode = mode | S_IFREG, .flags = WEFT_CREATE_INLINE });
}

WEFT_MKDIR(weft_mkdir)
{
	struct birth birth = { .mode = mode | S_IFDIR,
			       .striping = weft_striping_wished(weft_i(dir)) };

	return weft_mkdir_result(make(dir, dentry, &birth));
}

int weft_symlink(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
		 const char *path)
{
	return make(dir, dentry, &(struct birth){ .mode = S_IFLNK | 0777, .path = path });
}

/* A file that is opened to write is about to be written, and with O_DIRECT to its objects. */
static u32 create_flags(const struct file *file)
{
	return ((file->f_flags & O_ACCMODE) == O_RDONLY ? 0 : WEFT_CREATE_PREPARE) |
	       (file->f_flags & O_DIRECT ? 0 : WEFT_CREATE_INLINE);
}

/* Whether the directory's leases make a lookup cheaper than trying the create. */
static bool should_look_first(struct inode *dir, const struct dentry *dentry)
{
	u64 ino, seq;

	return weft_change_may_log(dir, WEFT_CONTENT) &&
	       (weft_names_find(weft_i(dir), &dentry->d_name, &ino, &seq) ||
		(weft_prefetch_names(weft_i(dir), true) &&
		 weft_names_find(weft_i(dir), &dentry->d_name, &ino, &seq)));
}

/* One request at most, whether or not the name exists. */
int weft_atomic_open(struct inode *dir, struct dentry *dentry, struct file *file,
		     unsigned int flags, umode_t mode)
{
	struct birth birth = { .mode = mode | S_IFREG, .flags = create_flags(file) };
	bool reads = (flags & O_ACCMODE) != O_WRONLY && !(flags & (O_TRUNC | O_DIRECTORY));
	struct dentry *alias = NULL;
	bool created = false;

	if (d_in_lookup(dentry) && !(flags & O_CREAT))
		alias = weft_lookup_to(dir, dentry, reads ? WEFT_TO_READ : WEFT_TO_STAT);
	else if (d_in_lookup(dentry) && should_look_first(dir, dentry))
		alias = weft_lookup_to(dir, dentry, WEFT_TO_CHANGE);
	if (flags & O_CREAT && !alias && d_really_is_negative(dentry))
		alias = create(dir, dentry, &birth, &created);
	if (IS_ERR(alias))
		return PTR_ERR(alias);
	if (created)
		file->f_mode |= FMODE_CREATED;
	return finish_no_open(file, alias);
}

int weft_tmpfile(struct mnt_idmap *idmap, struct inode *dir, struct file *file, umode_t mode)
{
	struct birth birth = { .mode = mode, .flags = WEFT_CREATE_UNNAMED | create_flags(file) };
	const struct qstr name = QSTR_INIT("", 0);
	int error = conceive(dir, &name, &birth);
	struct weft_op *op = error ? ERR_PTR(error) : run_create(dir, &name, &birth);
	struct inode *inode;

	end_birth(dir, &birth, !IS_ERR(op));
	if (IS_ERR(op))
		return PTR_ERR(op);
	inode = op->error ? ERR_PTR(-EIO) : weft_named_inode(op);
	weft_op_put(op);
	if (IS_ERR(inode))
		return PTR_ERR(inode);
	/* d_tmpfile() takes a link away. */
	set_nlink(inode, 1);
	d_tmpfile(file, inode);
	return finish_open_simple(file, 0);
}
