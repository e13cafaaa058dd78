// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hash.h>
#include <linux/slab.h>
#include <weft/wire_admin.h>

#include "inode.h"
#include "names.h"
#include "recall.h"
#include "reply.h"
#include "returns.h"
#include "xattr.h"

#define MAX_READAHEAD SZ_128M

static_assert(sizeof(unsigned long) == sizeof(u64), "inode numbers and d_time need 64 bits");

static struct kmem_cache *inode_cache;

static void init_once(void *object)
{
	inode_init_once(&((struct weft_inode *)object)->vfs);
}

int weft_inode_cache_create(void)
{
	inode_cache = kmem_cache_create("weft_inode", sizeof(struct weft_inode), 0,
					SLAB_RECLAIM_ACCOUNT | SLAB_ACCOUNT, init_once);
	return inode_cache ? 0 : -ENOMEM;
}

void weft_inode_cache_destroy(void)
{
	rcu_barrier();
	kmem_cache_destroy(inode_cache);
}

struct inode *weft_inode_alloc(struct super_block *sb)
{
	struct weft_inode *wi = alloc_inode_sb(sb, inode_cache, GFP_KERNEL);

	if (!wi)
		return NULL;
	memset_after(wi, 0, vfs);
	RB_CLEAR_NODE(&wi->node);
	INIT_LIST_HEAD(&wi->active_link);
	INIT_LIST_HEAD(&wi->names.link);
	INIT_LIST_HEAD(&wi->early_writes);
	weft_recall_init_inode(wi);
	init_waitqueue_head(&wi->wait);
	spin_lock_init(&wi->lock);
	mutex_init(&wi->size_mutex);
	mutex_init(&wi->lock_mutex);
	mutex_init(&wi->local_locks_mutex);
	wi->hold_until = jiffies;
	wi->turn_until = jiffies;
	wi->writer.uid = WEFT_EVENT_NO_USER;
	wi->written_at = jiffies - 60 * HZ;
	return &wi->vfs;
}

void weft_inode_free(struct inode *inode)
{
	if (S_ISLNK(inode->i_mode))
		kfree(inode->i_link);
	kmem_cache_free(inode_cache, weft_i(inode));
}

static u64 *tombstone(struct weft_session *session, u64 ino)
{
	lockdep_assert_held(&session->mount->table_lock);
	return &session->tombstones[hash_64(ino, WEFT_TOMBSTONE_BITS)];
}

void weft_inode_bury(struct weft_session *session, u64 ino, u64 seq)
{
	*tombstone(session, ino) = max(*tombstone(session, ino), seq);
}

void weft_inode_evict(struct inode *inode)
{
	struct weft_mount *mount = weft_sb(inode->i_sb);
	struct weft_inode *wi = weft_i(inode);

	truncate_inode_pages_final(inode->i_mapping);
	if (!RB_EMPTY_NODE(&wi->node)) {
		spin_lock(&mount->table_lock);
		spin_lock(&wi->lock);
		rb_erase(&wi->node, &mount->table);
		weft_inode_bury(wi->session, inode->i_ino, wi->seq);
		/* The end of the session forgets all at once. */
		if (!mount->closing || wi->atime_unsent)
			weft_return_inode(wi);
		spin_unlock(&wi->lock);
		spin_unlock(&mount->table_lock);
	}
	if (S_ISDIR(inode->i_mode))
		weft_names_drop(wi);
	clear_inode(inode);
	weft_xattrs_put(wi->xattrs);
	kfree(wi->layout);
	kfree(wi->shards);
}

static struct weft_inode *inode_of(const struct rb_node *node)
{
	return rb_entry(node, struct weft_inode, node);
}

static struct weft_inode *first_from(struct weft_mount *mount, u64 ino)
{
	struct rb_node *node = mount->table.rb_node;
	struct weft_inode *best = NULL;

	lockdep_assert_held(&mount->table_lock);
	while (node) {
		if (inode_of(node)->vfs.i_ino < ino) {
			node = node->rb_right;
		} else {
			best = inode_of(node);
			node = best->vfs.i_ino == ino ? NULL : node->rb_left;
		}
	}
	return best;
}

struct weft_inode *weft_inode_find_locked(struct weft_mount *mount, u64 ino)
{
	struct weft_inode *wi = first_from(mount, ino);

	if (!wi || wi->vfs.i_ino != ino)
		return NULL;
	spin_lock(&wi->lock);
	__release(&wi->lock);
	return wi;
}

struct weft_inode *weft_inode_find(struct weft_mount *mount, u64 ino)
{
	struct inode *inode = ilookup(mount->sb, ino);

	return inode ? weft_i(inode) : NULL;
}

void weft_inode_put_background(struct weft_inode *wi)
{
	struct weft_mount *mount = weft_mount_of(wi);

	iput(&wi->vfs);
	weft_background_end(mount);
}

struct weft_inode *weft_inode_next(struct weft_session *session, u64 after)
{
	struct weft_mount *mount = session->mount;
	struct weft_inode *wi;

	spin_lock(&mount->table_lock);
	do {
		wi = mount->closing ? NULL : first_from(mount, max(after + 1, session->first_ino));
		if (wi && wi->session != session)
			wi = NULL;
		if (wi)
			after = wi->vfs.i_ino;
	} while (wi && !igrab(&wi->vfs));
	if (wi)
		weft_background_begin(mount);
	spin_unlock(&mount->table_lock);
	return wi;
}

static void take_identity(struct weft_inode *wi, const struct weft_attr *attr)
{
	struct inode *inode = &wi->vfs;

	inode->i_mode = le32_to_cpu(attr->mode);
	i_uid_write(inode, le32_to_cpu(attr->uid));
	i_gid_write(inode, le32_to_cpu(attr->gid));
	wi->btime = weft_time_from_wire(&attr->btime);
	wi->project = le32_to_cpu(attr->project);
	wi->has_xattrs = le32_to_cpu(attr->flags) & WEFT_ATTR_HAS_XATTRS;
}

static void take_content(struct weft_inode *wi, const struct weft_attr *attr)
{
	struct inode *inode = &wi->vfs;

	i_size_write(inode, le64_to_cpu(attr->size));
	inode->i_blocks = le64_to_cpu(attr->blocks);
	inode_set_mtime_to_ts(inode, weft_time_from_wire(&attr->mtime));
	if (!wi->atime_unsent)
		inode_set_atime_to_ts(inode, weft_time_from_wire(&attr->atime));
}

static void take_attributes(struct weft_inode *wi, const struct weft_state *state)
{
	struct timespec64 ctime = weft_time_from_wire(&state->attr.ctime);
	u64 seq = le64_to_cpu(state->seq);
	struct inode *inode = &wi->vfs;
	bool own_identity = weft_lease_is_ahead(&wi->lease[WEFT_IDENTITY], seq);
	/* The holder of a file's content may know of later writes. */
	bool own_content = weft_lease_is_ahead(&wi->lease[WEFT_CONTENT], seq) ||
			   (S_ISREG(inode->i_mode) && wi->lease[WEFT_CONTENT].mode != WEFT_NONE);

	if (!own_identity)
		take_identity(wi, &state->attr);
	if (!own_content)
		take_content(wi, &state->attr);
	if (S_ISDIR(inode->i_mode) ? !own_content : !own_identity)
		set_nlink(inode, le32_to_cpu(state->attr.nlink));
	if (own_identity || own_content)
		ctime = weft_later(ctime, inode_get_ctime(inode));
	inode_set_ctime_to_ts(inode, ctime);
	wi->files_inline = le32_to_cpu(state->flags) & WEFT_STATE_INLINE_FILES;
	wi->spreads = le32_to_cpu(state->flags) & WEFT_STATE_SPREADS;
	wi->spreads_among = READ_ONCE(weft_mount_of(wi)->cluster.nr_mdts);
	if (le32_to_cpu(state->flags) & WEFT_STATE_SPLIT)
		WRITE_ONCE(wi->is_split, true);
}

static void take_capability(struct weft_inode *wi, const struct weft_state *state)
{
	const struct weft_vouched_state *vouched =
		weft_record_fixed(weft_record_of(state), WEFT_REC_STATE, sizeof(*vouched));

	if (vouched && weft_mount_of(wi)->scope.root)
		WRITE_ONCE(wi->mac, vouched->mac);
}

/* The client held nothing of a regular file's content, and now does. */
static void begin_holding(struct weft_inode *wi, const struct weft_state *state)
{
	u32 flags = le32_to_cpu(state->attr.flags);
	bool exact = le32_to_cpu(state->flags) & WEFT_STATE_WAS_SETTLED;
	bool doubtful = flags & WEFT_ATTR_UNSETTLED && !exact;
	bool truncating = flags & WEFT_ATTR_TRUNCATING;

	take_content(wi, &state->attr);
	wi->granted_at = jiffies;
	wi->cut_from = truncating ? MAX_LFS_FILESIZE : 0;
	wi->unsettled = false;
	wi->home = flags & WEFT_ATTR_INLINE ? WEFT_IN_MDT : WEFT_IN_OBJECTS;
	wi->mdt_has_data = state->attr.blocks;
	wi->stale_objects = doubtful;
	wi->size_unknown = doubtful && !truncating && !weft_is_inline(wi) &&
			   wi->lease[WEFT_CONTENT].mode != WEFT_DIRECT;
}

static unsigned int readahead_for(const void *layout, size_t size)
{
	struct weft_reader reader = weft_reader(layout, size);
	const struct weft_component *component;
	u64 row = 0;

	while ((component = weft_next_component(&reader)))
		row = max_t(u64, row,
			    weft_stripes_listed(component) * le32_to_cpu(component->stripe_size));
	return min_t(u64, 2 * row, MAX_READAHEAD) >> PAGE_SHIFT;
}

/* Swaps *@layout for the one that is no longer needed. */
static void grant_file_content(struct weft_inode *wi, const struct weft_state *state, void **layout)
{
	struct weft_lease *lease = &wi->lease[WEFT_CONTENT];
	u8 before = lease->mode;

	if (!weft_lease_grant(lease, le64_to_cpu(state->seq), state->mode[WEFT_CONTENT]))
		return;
	if (before == WEFT_NONE)
		begin_holding(wi, state);
	else if (*layout)
		weft_layout_merge(*layout, weft_state_layout_size(state), wi->layout,
				  wi->layout_size);
	/* The other readers have just given theirs in. */
	if (before == WEFT_READ && lease->mode == WEFT_WRITE)
		inode_set_atime_to_ts(&wi->vfs,
				      weft_later(inode_get_atime(&wi->vfs),
						 weft_time_from_wire(&state->attr.atime)));
	if (!*layout)
		return;
	swap(wi->layout, *layout);
	wi->layout_size = weft_state_layout_size(state);
	WRITE_ONCE(wi->readahead_pages, readahead_for(wi->layout, wi->layout_size));
	if (le32_to_cpu(state->flags) & WEFT_STATE_PREPARED && lease->mode != WEFT_READ) {
		wi->prepared = true;
		wi->unsettled = lease->mode == WEFT_WRITE && !weft_is_inline(wi);
	}
}

/* A restarted MDT may repeat a grant that was given back behind changes that it has not seen. */
static bool may_grant(const struct weft_inode *wi, enum weft_part part, u64 seq)
{
	return wi->lease[part].mode != WEFT_NONE || !weft_lease_is_ahead(&wi->lease[part], seq);
}

static void apply(struct weft_inode *wi, const struct weft_state *state, void **layout)
{
	bool regular = S_ISREG(wi->vfs.i_mode);
	u64 seq = le64_to_cpu(state->seq);

	lockdep_assert_held(&wi->lock);
	if (inode_wrong_type(&wi->vfs, le32_to_cpu(state->attr.mode)))
		return;
	wi->seq = max(wi->seq, seq);
	if (seq > wi->attr_seq) {
		wi->attr_seq = seq;
		take_attributes(wi, state);
		take_capability(wi, state);
	}
	if (seq <= wi->void_seq || seq < READ_ONCE(wi->session->min_seq))
		return;

	wi->pinned = true;
	if (may_grant(wi, WEFT_IDENTITY, seq))
		weft_lease_grant(&wi->lease[WEFT_IDENTITY], seq, state->mode[WEFT_IDENTITY]);
	if (regular)
		weft_lease_grant(&wi->lease[WEFT_LOCKS], seq, state->mode[WEFT_LOCKS]);
	if (!may_grant(wi, WEFT_CONTENT, seq))
		return;
	if (!regular)
		weft_lease_grant(&wi->lease[WEFT_CONTENT], seq, state->mode[WEFT_CONTENT]);
	else if (*layout || !weft_state_brings_layout(state))
		grant_file_content(wi, state, layout);
}

static void *copy_layout(const struct weft_state *state)
{
	if (!weft_state_brings_layout(state))
		return NULL;
	return kmemdup(weft_record_tail(weft_record_of(state)), weft_state_layout_size(state),
		       GFP_NOFS);
}

static void insert(struct weft_mount *mount, struct weft_inode *wi)
{
	struct rb_node **link = &mount->table.rb_node, *parent = NULL;

	while (*link) {
		parent = *link;
		link = wi->vfs.i_ino < inode_of(parent)->vfs.i_ino ? &parent->rb_left :
								     &parent->rb_right;
	}
	rb_link_node(&wi->node, parent, link);
	rb_insert_color(&wi->node, &mount->table);
}

static int apply_in_table(struct weft_session *session, const struct weft_state *state,
			  struct weft_inode *newcomer)
{
	struct weft_mount *mount = session->mount;
	u64 ino = le64_to_cpu(state->attr.ino);
	void *layout = copy_layout(state);
	int error = weft_state_brings_layout(state) && !layout ? -ENOMEM : 0;
	struct weft_inode *wi;

	spin_lock(&mount->table_lock);
	if (newcomer) {
		insert(mount, newcomer);
		newcomer->void_seq = *tombstone(session, ino);
	}
	wi = weft_inode_find_locked(mount, ino);
	spin_unlock(&mount->table_lock);
	if (wi) {
		__acquire(&wi->lock);
		apply(wi, state, &layout);
		spin_unlock(&wi->lock);
	}
	kfree(layout);
	return error;
}

int weft_state_apply(struct weft_session *session, const struct weft_state *state)
{
	return apply_in_table(session, state, NULL);
}

static void set_up(struct inode *inode, struct weft_session *session, const struct weft_attr *attr)
{
	weft_i(inode)->session = session;
	inode->i_mode = le32_to_cpu(attr->mode);
	inode->i_flags |= S_NOCMTIME;
	switch (inode->i_mode & S_IFMT) {
	case S_IFREG:
		inode->i_op = &weft_file_inode_ops;
		inode->i_fop = &weft_file_ops;
		inode->i_mapping->a_ops = &weft_address_space_ops;
		/* No folio then lies in two stripes. */
		mapping_set_folio_order_range(inode->i_mapping, 0, get_order(WEFT_STRIPE_UNIT));
		break;
	case S_IFDIR:
		inode->i_op = &weft_dir_inode_ops;
		inode->i_fop = &weft_dir_ops;
		break;
	case S_IFLNK:
		inode->i_op = &weft_symlink_inode_ops;
		break;
	default:
		inode->i_op = &weft_file_inode_ops;
		init_special_inode(
			inode, inode->i_mode,
			MKDEV(le32_to_cpu(attr->rdev_major), le32_to_cpu(attr->rdev_minor)));
	}
}

struct inode *weft_inode_get(struct weft_session *session, const struct weft_state *state)
{
	u64 ino = le64_to_cpu(state->attr.ino);
	struct inode *inode;

	if (!weft_session_has(session, ino))
		return ERR_PTR(-EIO);
	inode = iget_locked(session->mount->sb, ino);
	if (!inode)
		return ERR_PTR(-ENOMEM);
	/* Without memory for the layout the content is not taken, and is asked for again. */
	if (inode_state_read_once(inode) & I_NEW) {
		set_up(inode, session, &state->attr);
		apply_in_table(session, state, weft_i(inode));
		unlock_new_inode(inode);
		return inode;
	}
	if (inode_wrong_type(inode, le32_to_cpu(state->attr.mode))) {
		iput(inode);
		return ERR_PTR(-EIO);
	}
	weft_state_apply(session, state);
	return inode;
}

struct inode *weft_inode_new(struct weft_session *session, const struct weft_attr *attr)
{
	struct inode *inode = new_inode(session->mount->sb);

	if (!inode)
		return NULL;
	inode->i_ino = le64_to_cpu(attr->ino);
	set_up(inode, session, attr);
	take_identity(weft_i(inode), attr);
	take_content(weft_i(inode), attr);
	set_nlink(inode, le32_to_cpu(attr->nlink));
	inode_set_ctime_to_ts(inode, weft_time_from_wire(&attr->ctime));
	return inode;
}

void weft_inode_adopt(struct weft_inode *wi)
{
	struct weft_mount *mount = weft_mount_of(wi);

	wi->pinned = true;
	wi->lease[WEFT_IDENTITY].mode = WEFT_WRITE;
	wi->lease[WEFT_CONTENT].mode = WEFT_WRITE;
	if (S_ISREG(wi->vfs.i_mode)) {
		wi->lease[WEFT_LOCKS].mode = WEFT_WRITE;
		wi->home = WEFT_IN_MDT;
	}
	insert_inode_hash(&wi->vfs);
	spin_lock(&mount->table_lock);
	insert(mount, wi);
	spin_unlock(&mount->table_lock);
}
