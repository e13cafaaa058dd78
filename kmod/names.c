// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "names.h"

struct name {
	union {
		struct rb_node node;
		struct list_head link; /* before it is in the tree */
	};
	u64 cookie;
	u64 ino;
	u64 seen; /* in a split directory: when it was right, by its inode's MDT; else zero */
	u8 type;
	u8 length;
	char text[];
};

struct name_key {
	u64 cookie;
	const char *text;
	size_t length;
};

static struct name *name_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct name, node);
}

u64 weft_cookie_of(const struct weft_inode *dir, const struct qstr *name)
{
	u64 hash = siphash(name->name, name->len, &weft_mount_of(dir)->cluster.hash_key);

	return clamp_t(u64, hash >> 1, WEFT_FIRST_COOKIE, WEFT_LAST_COOKIE);
}

static struct name_key key_for(const struct weft_inode *dir, const struct qstr *name)
{
	return (struct name_key){ weft_cookie_of(dir, name), name->name, name->len };
}

static struct name_key key_of(const struct name *name)
{
	return (struct name_key){ name->cookie, name->text, name->length };
}

static int compare(const void *sought, const struct rb_node *node)
{
	const struct name *name = name_of(node);
	const struct name_key *key = sought;

	if (key->cookie != name->cookie)
		return key->cookie < name->cookie ? -1 : 1;
	return (int)key->length - name->length ?: memcmp(key->text, name->text, key->length);
}

static int compare_nodes(struct rb_node *a, const struct rb_node *b)
{
	struct name_key key = key_of(name_of(a));

	return compare(&key, b);
}

static struct name *alloc_name(struct name_key key, u64 ino, umode_t mode)
{
	struct name *name = kmalloc(struct_size(name, text, key.length),
				    GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);

	if (name) {
		name->cookie = key.cookie;
		name->ino = ino;
		name->seen = 0;
		name->type = fs_umode_to_dtype(mode);
		name->length = key.length;
		memcpy(name->text, key.text, key.length);
	}
	return name;
}

static void free_tree(struct rb_root tree)
{
	struct name *name, *next;

	rbtree_postorder_for_each_entry_safe(name, next, &tree, node) {
		kfree(name);
		cond_resched();
	}
}

static void add_to_count(struct weft_inode *dir, long count)
{
	struct weft_name_caches *caches = &weft_mount_of(dir)->name_caches;

	lockdep_assert_held(&dir->lock);
	spin_lock(&caches->lock);
	caches->count += count;
	dir->names.count += count;
	if (dir->names.count)
		list_move_tail(&dir->names.link, &caches->dirs);
	else
		list_del_init(&dir->names.link);
	spin_unlock(&caches->lock);
}

/* Returns the tree, to be freed without the lock. */
static struct rb_root empty(struct weft_inode *dir)
{
	struct rb_root tree = dir->names.tree;

	dir->names.tree = RB_ROOT;
	dir->names.end = 0;
	add_to_count(dir, -dir->names.count);
	return tree;
}

void weft_names_drop(struct weft_inode *dir)
{
	struct rb_root tree;

	spin_lock(&dir->lock);
	tree = empty(dir);
	spin_unlock(&dir->lock);
	free_tree(tree);
}

static u64 end_of(const struct weft_inode *dir)
{
	lockdep_assert_held(&dir->lock);
	if (!dir->names.end || !weft_lease_covers(&dir->lease[WEFT_CONTENT], dir->names.seq) ||
	    !weft_session_is_trusted(dir->session))
		return WEFT_FIRST_COOKIE;
	return dir->names.end;
}

u64 weft_names_end(struct weft_inode *dir)
{
	u64 end;

	spin_lock(&dir->lock);
	end = end_of(dir);
	spin_unlock(&dir->lock);
	return end;
}

bool weft_names_find(struct weft_inode *dir, const struct qstr *name, u64 *ino, u64 *seq)
{
	struct name_key key = key_for(dir, name);
	struct name *found;
	bool known;

	spin_lock(&dir->lock);
	known = key.cookie < end_of(dir);
	if (known) {
		found = name_of(rb_find(&key, &dir->names.tree, compare));
		*ino = found ? found->ino : 0;
		*seq = dir->names.seq;
	}
	spin_unlock(&dir->lock);
	return known;
}

bool weft_names_find_seen(struct weft_inode *dir, const struct qstr *name, u64 *ino, u64 *seq)
{
	struct name_key key = key_for(dir, name);
	struct name *found;

	spin_lock(&dir->lock);
	found = name_of(rb_find(&key, &dir->names.tree, compare));
	*ino = found ? found->ino : 0;
	*seq = found ? found->seen : 0;
	spin_unlock(&dir->lock);
	return *seq;
}

bool weft_names_are_none(struct weft_inode *dir, u64 *seq)
{
	bool none;

	spin_lock(&dir->lock);
	none = end_of(dir) == WEFT_END_COOKIE && !dir->names.count;
	*seq = dir->names.seq;
	spin_unlock(&dir->lock);
	return none;
}

static struct name *first_after(const struct weft_inode *dir, const struct name_key *key)
{
	struct rb_node *node = dir->names.tree.rb_node, *best = NULL;

	while (node) {
		if (compare(key, node) < 0) {
			best = node;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return name_of(best);
}

/* One name at a time, since the caller's buffer may fault. */
bool weft_names_emit(struct weft_inode *dir, struct dir_context *context)
{
	char text[WEFT_NAME_MAX];
	struct name_key key = { .cookie = context->pos, .text = text };

	for (;;) {
		const struct name *name = NULL;
		u64 end, ino;
		u8 type;

		spin_lock(&dir->lock);
		end = end_of(dir);
		if (key.cookie < end)
			name = first_after(dir, &key);
		if (!name) {
			spin_unlock(&dir->lock);
			context->pos = max(end, key.cookie + !!key.length);
			return true;
		}
		key.cookie = name->cookie;
		key.length = name->length;
		memcpy(text, name->text, name->length);
		ino = name->ino;
		type = name->type;
		spin_unlock(&dir->lock);
		context->pos = key.cookie;
		if (!dir_emit(context, text, key.length, ino, type))
			return false;
	}
}

/* Returns whether all are on the list. */
static bool copy_names(struct weft_reader dirents, u64 from, u64 to, struct list_head *names)
{
	const struct weft_dirent *dirent;

	while ((dirent = weft_read_type(&dirents, WEFT_REC_DIRENT, sizeof(*dirent)))) {
		const struct weft_record *record = weft_record_of(dirent);
		struct name_key key = { le64_to_cpu(dirent->cookie), weft_record_tail(record),
					weft_record_tail_size(record) };
		struct name *name;

		if (key.cookie >= to)
			return false;
		if (key.cookie < from)
			continue;
		name = alloc_name(key, le64_to_cpu(dirent->ino), le32_to_cpu(dirent->mode));
		if (!name)
			return false;
		list_add_tail(&name->link, names);
	}
	return true;
}

void weft_names_fill(struct weft_inode *dir, struct weft_reader dirents, u64 from, u64 to, u64 seq)
{
	u64 end = weft_names_end(dir);
	struct rb_root old = RB_ROOT;
	struct name *name, *next;
	LIST_HEAD(names);
	long added = 0;

	if (from > end || to <= end || !weft_inode_covers(dir, WEFT_CONTENT, seq) ||
	    !copy_names(dirents, end, to, &names))
		goto out;
	spin_lock(&dir->lock);
	if (end == end_of(dir) && weft_lease_covers(&dir->lease[WEFT_CONTENT], seq)) {
		if (end == WEFT_FIRST_COOKIE) {
			old = empty(dir);
			dir->names.seq = seq;
		}
		list_for_each_entry_safe(name, next, &names, link) {
			list_del(&name->link);
			if (rb_find_add(&name->node, &dir->names.tree, compare_nodes))
				kfree(name);
			else
				added++;
		}
		dir->names.end = to;
		add_to_count(dir, added);
	}
	spin_unlock(&dir->lock);
	free_tree(old);
out:
	list_for_each_entry_safe(name, next, &names, link)
		kfree(name);
}

/* Returns the name that it replaces, or NULL. */
static struct name *add(struct weft_inode *dir, struct name *name)
{
	struct name *old = name_of(rb_find_add(&name->node, &dir->names.tree, compare_nodes));

	if (old)
		rb_replace_node(&old->node, &name->node, &dir->names.tree);
	else
		add_to_count(dir, 1);
	return old;
}

void weft_names_note_seen(struct weft_inode *dir, struct weft_reader dirents,
			  const struct weft_session *holder, u64 seq)
{
	struct name *name, *next;
	LIST_HEAD(names);

	copy_names(dirents, WEFT_FIRST_COOKIE, WEFT_END_COOKIE, &names);
	list_for_each_entry_safe(name, next, &names, link) {
		if (weft_session_has(holder, name->ino)) {
			name->seen = seq;
			spin_lock(&dir->lock);
			name = add(dir, name);
			spin_unlock(&dir->lock);
		}
		kfree(name);
	}
}

void weft_names_start_empty(struct weft_inode *dir, u64 seq)
{
	spin_lock(&dir->lock);
	/* Any other task that has used it since has had news of it. */
	if (!dir->names.end && dir->seq <= seq) {
		dir->names.seq = seq;
		dir->names.end = WEFT_END_COOKIE;
	}
	spin_unlock(&dir->lock);
}

void weft_names_set(struct weft_inode *dir, const struct qstr *text, const struct inode *inode)
{
	struct name_key key = key_for(dir, text);
	bool is_split = READ_ONCE(dir->is_split);
	struct name *name = NULL, *old = NULL;

	if (!is_split && key.cookie >= READ_ONCE(dir->names.end))
		return;
	if (inode && !is_split) {
		name = alloc_name(key, inode->i_ino, inode->i_mode);
		if (!name) {
			weft_names_drop(dir);
			return;
		}
	}
	spin_lock(&dir->lock);
	if (!is_split && key.cookie >= dir->names.end) {
		old = name;
	} else if (name) {
		old = add(dir, name);
	} else {
		old = name_of(rb_find(&key, &dir->names.tree, compare));
		if (old) {
			rb_erase(&old->node, &dir->names.tree);
			add_to_count(dir, -1);
		}
	}
	spin_unlock(&dir->lock);
	kfree(old);
}

long weft_names_count(struct super_block *sb, struct shrink_control *control)
{
	return READ_ONCE(weft_sb(sb)->name_caches.count);
}

/* A directory's names go all together, once the shrinker has asked for as many. */
long weft_names_shrink(struct super_block *sb, struct shrink_control *control)
{
	struct weft_name_caches *caches = &weft_sb(sb)->name_caches;
	long asked = control->nr_to_scan, freed = 0;

	for (;; asked = 0) {
		struct weft_inode *dir;
		struct rb_root tree;

		spin_lock(&caches->lock);
		caches->debt = min(caches->debt + asked, caches->count);
		dir = list_first_entry_or_null(&caches->dirs, struct weft_inode, names.link);
		if (!dir || dir->names.count > caches->debt || !spin_trylock(&dir->lock)) {
			spin_unlock(&caches->lock);
			return freed;
		}
		caches->debt -= dir->names.count;
		freed += dir->names.count;
		spin_unlock(&caches->lock);
		tree = empty(dir);
		spin_unlock(&dir->lock);
		free_tree(tree);
	}
}

void weft_names_init(struct weft_mount *mount)
{
	spin_lock_init(&mount->name_caches.lock);
	INIT_LIST_HEAD(&mount->name_caches.dirs);
}
