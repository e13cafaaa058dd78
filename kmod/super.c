// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/backing-dev.h>
#include <linux/seq_file.h>
#include <net/net_namespace.h>

#include "active.h"
#include "dentry.h"
#include "early.h"
#include "export.h"
#include "lease.h"
#include "map.h"
#include "oplog.h"
#include "prefetch.h"
#include "quota.h"
#include "returns.h"
#include "scope.h"
#include "session.h"
#include "statfs.h"
#include "super.h"
#include "xattr.h"

#define READAHEAD SZ_8M
#define FAREWELL_TIME (5 * HZ)
#define MAX_MIGRATIONS 8

/* The total leaves out the two that an idle mount sends. */
static int weft_show_stats(struct seq_file *file, struct dentry *root)
{
	struct weft_mount *mount = weft_sb(root->d_sb);
	long total = 0;
	int opcode;

	for (opcode = 0; opcode < WEFT_OPCODES; opcode++)
		if (opcode != WEFT_OP_SESSION && opcode != WEFT_OP_GET_MAP)
			total += atomic_long_read(&mount->requests[opcode]);
	seq_printf(file, "\n\trequests %ld", total);
	seq_printf(file, "\n\tbytes_received %ld", atomic_long_read(&mount->bytes_received));
	for (opcode = 0; opcode < WEFT_OPCODES; opcode++)
		if (weft_opcode_name(opcode))
			seq_printf(file, "\n\top %s %ld", weft_opcode_name(opcode),
				   atomic_long_read(&mount->requests[opcode]));
	return 0;
}

static int weft_show_options(struct seq_file *file, struct dentry *root)
{
	if (weft_sb(root->d_sb)->options.no_checksum)
		seq_puts(file, ",nochecksum");
	if (weft_sb(root->d_sb)->options.no_prefetch)
		seq_puts(file, ",noprefetch");
	if (strcmp(weft_sb(root->d_sb)->options.job_variable, WEFT_JOB_VARIABLE))
		seq_show_option(file, "jobvar", weft_sb(root->d_sb)->options.job_variable);
	return 0;
}

static int weft_sync_fs(struct super_block *sb, int wait)
{
	int error = wait ? weft_active_sync(weft_sb(sb)) : 0;

	/* Removed files give their space back once the MDT knows that they are forgotten. */
	if (wait && !error)
		weft_returns_flush_all(weft_sb(sb), HZ);
	return error;
}

/* umount -f gives up on servers that are away, and costs a healthy mount nothing. */
static void weft_umount_begin(struct super_block *sb)
{
	struct weft_mount *mount = weft_sb(sb);
	struct weft_session *session;
	unsigned long index;

	if (!weft_cluster_is_stuck(mount))
		return;
	weft_log(warn, mount, "forced unmount: dropping all unanswered requests");
	xa_for_each(&mount->sessions, index, session)
		WRITE_ONCE(session->trusted_until, 0);
	weft_cluster_stop(mount);
}

static const struct super_operations super_ops = {
	.alloc_inode = weft_inode_alloc,
	.evict_inode = weft_inode_evict,
	.free_inode = weft_inode_free,
	.statfs = weft_statfs,
	.sync_fs = weft_sync_fs,
	.umount_begin = weft_umount_begin,
	.show_options = weft_show_options,
	.show_stats = weft_show_stats,
	.nr_cached_objects = weft_names_count,
	.free_cached_objects = weft_names_shrink,
};

static void free_mount(struct weft_mount *mount)
{
	weft_cluster_destroy(mount);
	if (mount->migration_wq)
		destroy_workqueue(mount->migration_wq);
	if (mount->lease_wq)
		destroy_workqueue(mount->lease_wq);
	if (mount->session_wq)
		destroy_workqueue(mount->session_wq);
	put_net(mount->net);
	kfree(mount->spare_reply);
	memzero_explicit(mount->options.key, sizeof(mount->options.key));
	/* A path walk in RCU mode may still look at a session. */
	synchronize_rcu();
	weft_sessions_free(mount);
	put_cred(mount->nobody);
	kvfree(mount);
}

static struct weft_mount *alloc_mount(struct super_block *sb, struct fs_context *fc,
				      const struct weft_options *options)
{
	struct weft_mount *mount = kvzalloc(sizeof(*mount), GFP_KERNEL);

	if (!mount)
		return NULL;
	mount->sb = sb;
	mount->net = get_net(fc->net_ns);
	mount->options = *options;
	spin_lock_init(&mount->table_lock);
	get_random_bytes(&mount->owner_key, sizeof(mount->owner_key));
	weft_cluster_init(mount);
	weft_early_init(mount);
	weft_map_init(mount);
	weft_names_init(mount);
	weft_prefetch_init(mount);
	weft_quotas_init(mount);
	weft_jobs_init(&mount->jobs, mount->options.job_variable);
	mount->session_wq = alloc_workqueue("weft-session", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	mount->lease_wq = alloc_workqueue("weft-lease", WQ_UNBOUND, 0);
	mount->migration_wq = alloc_workqueue("weft-migrate", WQ_UNBOUND, MAX_MIGRATIONS);
	if (!weft_sessions_init(mount) && mount->session_wq && mount->lease_wq &&
	    mount->migration_wq)
		return mount;
	free_mount(mount);
	return NULL;
}

static struct inode *find_root(struct weft_mount *mount, const char *path)
{
	struct inode *inode = weft_fetch_inode(mount, weft_scope_root(&mount->scope), NULL);

	for (path += strspn(path, "/"); *path && !IS_ERR(inode); path += strspn(path, "/")) {
		size_t length = strcspn(path, "/");
		struct inode *dir = inode;

		inode = weft_lookup_inode(dir, path, length);
		iput(dir);
		path += length;
	}
	if (!IS_ERR(inode) && !S_ISDIR(inode->i_mode)) {
		iput(inode);
		return ERR_PTR(-ENOTDIR);
	}
	return inode;
}

static int explain_failure(struct weft_mount *mount, struct fs_context *fc, int error)
{
	const char *addr = mount->cluster.mount_error_addr, *name = mount->options.fs_name;

	error = READ_ONCE(mount->cluster.mount_error) ?: error;
	if (error == -EKEYREJECTED)
		errorf(fc, "the server at %s has another key for %s", addr, name);
	else if (error == -ENOENT)
		errorf(fc, "the server at %s has no filesystem named %s", addr, name);
	else if (error == -EPROTONOSUPPORT)
		errorf(fc, "%s needs a version or a feature that this client lacks", name);
	else if (error == -EPROTO)
		errorf(fc, "what answers at %s is no Weft server", addr);
	else if (error == -ENODEV)
		errorf(fc, "no RDMA device reaches %s: set one up, or mount with @tcp", addr);
	else if (error == -ECONNREFUSED)
		errorf(fc, "nothing listens at %s: is weftd running?", addr);
	else if (*addr)
		errorf(fc, "cannot reach the server at %s (%pe)", addr, ERR_PTR(error));
	return error;
}

static int connect(struct weft_mount *mount, struct fs_context *fc)
{
	int error = weft_map_start(mount);

	if (!error && !READ_ONCE(mount->first->mdt->server)) {
		errorf(fc, "%s has no MDT at an address that this node can reach",
		       mount->options.fs_name);
		return -EHOSTUNREACH;
	}
	error = error ?: PTR_ERR_OR_ZERO(weft_session_join(mount, 0));
	WRITE_ONCE(mount->cluster.mounting, false);
	return error ? explain_failure(mount, fc, error) : 0;
}

int weft_super_fill(struct super_block *sb, struct fs_context *fc,
		    const struct weft_options *options, const char *subdirectory)
{
	struct weft_mount *mount = alloc_mount(sb, fc, options);
	struct inode *root;
	int error;

	if (!mount)
		return -ENOMEM;
	sb->s_fs_info = mount;
	sb->s_op = &super_ops;
	set_default_d_op(sb, &weft_dentry_ops);
	sb->s_export_op = &weft_export_ops;
	sb->s_xattr = weft_xattr_handlers;
	sb->s_magic = WEFT_SUPER_MAGIC;
	sb->s_flags |= SB_POSIXACL;
	sb->s_blocksize = PAGE_SIZE;
	sb->s_blocksize_bits = PAGE_SHIFT;
	sb->s_maxbytes = MAX_LFS_FILESIZE;
	sb->s_max_links = WEFT_LINK_MAX;
	sb->s_time_gran = 1;
	error = super_setup_bdi(sb) ?: connect(mount, fc) ?: weft_scope_adopt(mount);
	if (error)
		return error;
	sb->s_bdi->ra_pages = READAHEAD >> PAGE_SHIFT;
	sb->s_bdi->io_pages = READAHEAD >> PAGE_SHIFT;

	root = find_root(mount, subdirectory);
	if (IS_ERR(root)) {
		int length = strlen(subdirectory);

		if (root == ERR_PTR(-ENOENT))
			errorf(fc, "%s has no directory %*pE", options->fs_name, length,
			       subdirectory);
		else if (root == ERR_PTR(-ENOTDIR))
			errorf(fc, "%*pE is not a directory", length, subdirectory);
		else if (root == ERR_PTR(-ESTALE) && mount->scope.root)
			errorf(fc, "the key's directory is gone, or the path leads out of it");
		return PTR_ERR(root);
	}
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

static void wait_for_background(struct weft_mount *mount)
{
	wait_var_event(&mount->background, !atomic_read(&mount->background));
}

/* Makes all durable, and ends whatever holds an inode. A fatal signal gives up on the servers. */
static void quiesce(struct weft_mount *mount)
{
	struct weft_session *session;
	unsigned long index;

	if (weft_active_sync(mount) == -EINTR ||
	    wait_var_event_killable(&mount->background, !atomic_read(&mount->background)))
		weft_cluster_stop(mount);
	spin_lock(&mount->table_lock);
	mount->closing = true;
	spin_unlock(&mount->table_lock);
	xa_for_each(&mount->sessions, index, session) {
		weft_active_stop(session);
		weft_oplog_hurry(session);
	}
	wait_for_background(mount);
}

void weft_super_kill(struct super_block *sb)
{
	struct weft_mount *mount = weft_sb(sb);
	struct weft_session *session;
	unsigned long index;

	if (mount)
		quiesce(mount);
	kill_anon_super(sb);
	if (!mount)
		return;
	weft_early_stop(mount, FAREWELL_TIME);
	weft_sessions_close(mount);
	weft_cluster_stop(mount);
	/* Those that submit end before the peers do, and again after the peers' last callbacks. */
	cancel_delayed_work_sync(&mount->cluster.watch_work);
	weft_quotas_destroy(mount);
	flush_workqueue(mount->session_wq);
	weft_cluster_disconnect(mount);
	xa_for_each(&mount->sessions, index, session)
		weft_session_stop(session);
	wait_for_background(mount);
	xa_for_each(&mount->sessions, index, session)
		weft_oplog_destroy(session);
	free_mount(mount);
}
