// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/spread.h"

#include <sys/param.h>
#include "servers/mdt/access.h"
#include "servers/mdt/across.h"
#include "servers/mdt/peers.h"

#define WEIGHT_SAMPLE 1024 /* one new name in so many is counted, as that many */
#define HEAT_MS 2000
#define HOT_NAMES 1024 /* in that time, from several sessions */
#define BUSY_RATE 1000 /* requests a second that are no load to speak of */
#define RETRY_MS 1000
#define MAX_BIRTH (WEFT_CALL_MAX - 256)

/* One that has not told its space yet is taken to have room. */
static bool is_fit(const struct mdt *mdt, const struct weft_mdt_view *peer,
		   const struct weft_mdt_view *best)
{
	return !mdt_peer_is_down(mdt, peer->index) &&
	       (!peer->bytes || peer->bytes_available > best->bytes_available / 2) &&
	       peer->rate <= 2 * best->rate + BUSY_RATE;
}

/* Round robin, past those with less than half of the most space, or twice the mean load. */
static unsigned int choose_home(struct mdt *mdt)
{
	struct weft_mdt_view best = { 0 };
	uint64_t rates = 0;

	for (unsigned int i = 0; i < mdt->nr_peers; i++) {
		if (mdt_peer_is_down(mdt, mdt->peers[i].index))
			continue;
		best.bytes_available = MAX(best.bytes_available, mdt->peers[i].bytes_available);
		rates += mdt->peers[i].rate;
	}
	best.rate = rates / MAX(mdt->nr_peers, 1);
	for (unsigned int i = 0; i < mdt->nr_peers; i++) {
		const struct weft_mdt_view *peer =
			&mdt->peers[(mdt->config.index + ++mdt->nr_spread) % mdt->nr_peers];

		if (is_fit(mdt, peer, &best))
			return peer->index;
	}
	return mdt->config.index;
}

/* The home, then those after it; those that are down only if there are no others. */
static void choose_shards(const struct mdt *mdt, unsigned int home, unsigned int count,
			  struct mdt_shards *shards)
{
	const struct weft_mdt_view *first = mdt_peer_find(mdt, home);

	count = MIN(MIN(count, WEFT_MAX_SHARDS), mdt->nr_peers);
	shards->count = 0;
	if (count < 2 || !first)
		return;
	shards->mdts[shards->count++] = cpu_to_le16(home);
	for (int down = 0; down < 2; down++) {
		for (unsigned int i = 1; i < mdt->nr_peers && shards->count < count; i++) {
			unsigned int index =
				mdt->peers[(first - mdt->peers + i) % mdt->nr_peers].index;

			if (mdt_peer_is_down(mdt, index) == down)
				shards->mdts[shards->count++] = cpu_to_le16(index);
		}
	}
}

static int check_striping(const struct mdt *mdt, const struct weft_striping *striping)
{
	unsigned int first = le16_to_cpu(striping->first_mdt);

	return !striping->count || first == WEFT_ANY_MDT || first == mdt->config.index ||
			       mdt_peer_find(mdt, first) ?
		       0 :
		       -ENODEV;
}

static int write_birth(struct mdt *mdt, struct mdt_plan *plan, const struct mdt_inode *parent,
		       const struct weft_attr *attr, struct mdt_bytes records)
{
	struct weft_writer writer = mdt_peer_writer(mdt);
	struct weft_copy copy = { .attr = *attr };
	struct mdt_bytes layout = { 0 };
	struct weft_directory *directory;

	if (parent != mdt->root)
		layout = parent->tail;
	mdt_write_fixed(&writer, WEFT_REC_COPY, &copy, sizeof(copy), layout);
	directory = weft_write(&writer, WEFT_REC_DIRECTORY, sizeof(*directory), plan->shards.mdts,
			       plan->shards.count * sizeof(*plan->shards.mdts));
	directory->striping = mdt_striping_inherited(parent);
	directory->flags = cpu_to_le32(mdt_xattrs_have_acl(records) ? WEFT_DIRECTORY_HAS_ACL : 0);
	if (writer.used + records.size > MAX_BIRTH)
		return -E2BIG;
	if (records.size)
		memcpy(writer.buffer + writer.used, records.data, records.size);
	plan->birth =
		mdt_bytes_copy((struct mdt_bytes){ writer.buffer, writer.used + records.size });
	return 0;
}

int mdt_spread_mkdir(struct mdt_change *change, struct mdt_inode *parent,
		     const struct weft_attr *attr, struct mdt_bytes records)
{
	const struct weft_striping *asked =
		weft_find(records.data, records.size, WEFT_REC_STRIPING, sizeof(*asked));
	bool is_asked = asked && asked->count;
	struct weft_striping wish = { 0 };
	struct mdt *mdt = change->mdt;
	struct mdt_plan plan = { 0 };
	int error;

	if (!is_asked &&
	    (!change->alone || !change->request->session->knows_mdts || !mdt_spreads(mdt, parent)))
		return 0;
	if (is_asked)
		wish = *asked;
	else if (parent->directory)
		wish = parent->directory->stored.striping;
	error = is_asked ? check_striping(mdt, &wish) : 0;
	if (error)
		return error;
	plan.home = wish.count ? le16_to_cpu(wish.first_mdt) : WEFT_ANY_MDT;
	/* A request that has to wait stays with its choice. */
	if (plan.home == WEFT_ANY_MDT) {
		plan.home = change->request->stays_here ? mdt->config.index : choose_home(mdt);
		plan.may_stay = plan.home != mdt->config.index;
	}
	choose_shards(mdt, plan.home, le16_to_cpu(wish.count), &plan.shards);
	change->request->stays_here = plan.home == mdt->config.index;
	if (change->request->stays_here && !plan.shards.count)
		return 0;
	error = write_birth(mdt, &plan, parent, attr, records);
	return !error ? mdt_go_across(change, &plan) : is_asked ? error : 0;
}

void mdt_begin_spreading(struct mdt *mdt, struct mdt_inode *dir)
{
	mdt_recall_others(mdt, dir, NULL, WEFT_CONTENT, WEFT_READ);
}

static void add_weight(struct mdt *mdt, struct mdt_inode *dir)
{
	for (uint64_t depth = 0; dir != mdt->root && depth <= mdt->nr_inodes; depth++) {
		struct weft_directory *stored = &mdt_directory_of(dir)->stored;
		uint64_t weight = le64_to_cpu(stored->weight);

		if (weight >= MDT_HEAVY)
			return;
		stored->weight = cpu_to_le64(weight + WEIGHT_SAMPLE);
		mdt_inode_dirty(mdt, dir);
		if (weight + WEIGHT_SAMPLE >= MDT_HEAVY)
			mdt_begin_spreading(mdt, dir);
		if (mdt_is_far(mdt, mdt_ino(dir)) ||
		    mdt_dir_get(mdt, le64_to_cpu(dir->stored.parent), &dir))
			return;
	}
}

static bool is_hot(struct mdt *mdt, struct mdt_inode *dir)
{
	uint16_t period = mdt->now / HEAT_MS;

	dir->heat = period == dir->heat_period ? MIN(dir->heat + 1, HOT_NAMES) : 1;
	dir->heat_period = period;
	return dir->heat == HOT_NAMES && mdt_several_were_active(mdt, dir);
}

static bool all_sessions_know_mdts(const struct mdt *mdt)
{
	const struct mdt_session *session;

	LIST_FOREACH(session, &mdt->all_sessions, link)
		if (!session->knows_mdts)
			return false;
	return true;
}

/* It splits only once, so not while that would leave an MDT out. */
static void split(struct mdt *mdt, struct mdt_inode *dir)
{
	struct mdt_plan plan = { .splitting = dir };
	bool may;

	choose_shards(mdt, mdt->config.index, WEFT_ALL_MDTS, &plan.shards);
	may = plan.shards.count && all_sessions_know_mdts(mdt);
	for (unsigned int i = 0; i < plan.shards.count; i++)
		may = may && !mdt_peer_is_down(mdt, le16_to_cpu(plan.shards.mdts[i]));
	if (may)
		mdt_split_across(mdt, &plan);
	else
		mdt->next_split = mdt->now + RETRY_MS;
}

void mdt_note_growth(struct mdt *mdt, struct mdt_inode *dir)
{
	if (!mdt->several)
		return;
	if (++mdt->nr_new_names % WEIGHT_SAMPLE == 0)
		add_weight(mdt, dir);
	if (dir == mdt->root || mdt_nr_shards(dir) || dir->nr_splitters ||
	    mdt->now < mdt->next_split)
		return;
	if (is_hot(mdt, dir) ||
	    le64_to_cpu(dir->stored.entries) >= (mdt->config.split_names ?: MDT_SPLIT_NAMES))
		split(mdt, dir);
}

static int split_by_hand(struct mdt_change *change, struct mdt_inode *dir, unsigned int count)
{
	struct mdt_plan plan = { .splitting = dir };
	struct mdt *mdt = change->mdt;

	if (dir == mdt->root || count < 2)
		return -EINVAL;
	choose_shards(mdt, mdt->config.index, count, &plan.shards);
	if (!plan.shards.count)
		return -ENODEV;
	return all_sessions_know_mdts(mdt) ? mdt_go_across(change, &plan) : -EBUSY;
}

int mdt_change_set_striping(struct mdt_change *change, const void *record)
{
	const struct weft_set_striping *set = record;
	struct mdt *mdt = change->mdt;
	struct mdt_inode *dir;
	int error = mdt_dir_get(mdt, le64_to_cpu(set->ino), &dir);

	if (le32_to_cpu(set->flags) & ~WEFT_STRIPING_DEFAULT)
		return -EOPNOTSUPP;
	if (error || !mdt_time_is_valid(&set->time))
		return error ?: -EINVAL;
	if (!set->flags)
		return split_by_hand(change, dir, le16_to_cpu(set->striping.count));
	if (set->striping.count && !set->striping.levels)
		return -EINVAL;
	mdt_change_alters(change, dir, MDT_CONTENT_BIT);
	error = check_striping(mdt, &set->striping) ?: mdt_change_begin(change);
	if (error)
		return error;
	change->ino = mdt_ino(dir);
	mdt_directory_of(dir)->stored.striping =
		set->striping.count ? set->striping : (struct weft_striping){ 0 };
	mdt_inode_touch(mdt, dir, &set->time);
	return 0;
}

int mdt_serve_get_striping(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_inode_call *call =
		mdt_request_find(request, WEFT_REC_INODE, sizeof(*call));
	struct weft_striping *striping;
	struct weft_split *split;
	struct mdt_inode *dir;
	int error = call ? mdt_dir_get(mdt, le64_to_cpu(call->ino), &dir) : MDT_MALFORMED;

	if (error)
		return error;
	striping = mdt_reply_add(request, WEFT_REC_STRIPING, sizeof(*striping));
	if (dir->directory)
		*striping = dir->directory->stored.striping;
	if (!mdt_nr_shards(dir))
		return 0;
	split = weft_write(&request->reply, WEFT_REC_SPLIT, sizeof(*split),
			   dir->directory->shards.data, dir->directory->shards.size);
	split->count = cpu_to_le32(mdt_nr_shards(dir));
	return 0;
}
