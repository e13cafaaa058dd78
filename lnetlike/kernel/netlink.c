// SPDX-License-Identifier: GPL-2.0-or-later
/* The administrator's view of the transport. include/weft/netlink.h describes the messages. */
#include <linux/module.h>
#include <net/genetlink.h>
#include <net/sock.h>

#include "netlink.h"
#include "rail.h"
#include "selftest.h"

static struct genl_family family;

static struct netlink_range_validation timeouts = { WNET_MIN_TIMEOUT_MS, WNET_MAX_TIMEOUT_MS };
static struct netlink_range_validation durations = { 1, WNET_MAX_TIMEOUT_MS };
static struct netlink_range_validation sizes = { 0, WNET_MAX_BULK };

static const struct nla_policy policy[WNET_NR_ATTRIBUTES] = {
	[WNET_A_CONNECT_TIMEOUT] = NLA_POLICY_FULL_RANGE(NLA_U32, &timeouts),
	[WNET_A_RAIL_TIMEOUT] = NLA_POLICY_FULL_RANGE(NLA_U32, &timeouts),
	[WNET_A_LINK_TIMEOUT] = NLA_POLICY_FULL_RANGE(NLA_U32, &timeouts),
	[WNET_A_ADDRESSES] = NLA_POLICY_RANGE(NLA_BINARY, sizeof(struct wnet_addr),
					      sizeof(struct wnet_addr[WNET_MAX_ADDRS])),
	[WNET_A_REALM] = { .type = NLA_NUL_STRING, .len = WNET_REALM_MAX },
	[WNET_A_KEY] = NLA_POLICY_EXACT_LEN(WNET_KEY_SIZE),
	[WNET_A_DISABLED] = NLA_POLICY_MAX(NLA_U8, 1),
	[WNET_A_TEST_FLAGS] = NLA_POLICY_MASK(NLA_U32, WNET_TEST_READ | WNET_TEST_CHECKSUM),
	[WNET_A_TEST_SIZE] = NLA_POLICY_FULL_RANGE(NLA_U32, &sizes),
	[WNET_A_TEST_DEPTH] = NLA_POLICY_RANGE(NLA_U32, 1, WNET_MAX_TEST_DEPTH),
	[WNET_A_TEST_COUNT] = NLA_POLICY_MIN(NLA_U32, 1),
	[WNET_A_TEST_DURATION] = NLA_POLICY_FULL_RANGE(NLA_U32, &durations),
	[WNET_A_TEST_TIMEOUT] = NLA_POLICY_FULL_RANGE(NLA_U32, &durations),
};

static int put_u64(struct sk_buff *message, int attribute, u64 value)
{
	return nla_put_u64_64bit(message, attribute, value, WNET_A_PAD);
}

static u32 get_u32(const struct nlattr *attribute, u32 otherwise)
{
	return attribute ? nla_get_u32(attribute) : otherwise;
}

static int get_timeouts(struct sk_buff *request, struct genl_info *info)
{
	struct sk_buff *reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &family, 0, WNET_CMD_GET_TIMEOUTS);
	if (!header ||
	    nla_put_u32(reply, WNET_A_CONNECT_TIMEOUT, READ_ONCE(wnet_timeouts.connect)) ||
	    nla_put_u32(reply, WNET_A_RAIL_TIMEOUT, READ_ONCE(wnet_timeouts.rail)) ||
	    nla_put_u32(reply, WNET_A_LINK_TIMEOUT, READ_ONCE(wnet_timeouts.link))) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static void set_timeout(unsigned int *timeout, const struct nlattr *attribute)
{
	if (attribute)
		WRITE_ONCE(*timeout, nla_get_u32(attribute));
}

static int set_timeouts(struct sk_buff *request, struct genl_info *info)
{
	set_timeout(&wnet_timeouts.connect, info->attrs[WNET_A_CONNECT_TIMEOUT]);
	set_timeout(&wnet_timeouts.rail, info->attrs[WNET_A_RAIL_TIMEOUT]);
	set_timeout(&wnet_timeouts.link, info->attrs[WNET_A_LINK_TIMEOUT]);
	return 0;
}

static void *begin_part(struct sk_buff *message, struct netlink_callback *dump, u8 command)
{
	return genlmsg_put(message, NETLINK_CB(dump->skb).portid, dump->nlh->nlmsg_seq, &family,
			   NLM_F_MULTI, command);
}

static enum wnet_shown_state state_of(const struct wnet_rail *rail)
{
	if (rail->disabled)
		return WNET_SHOWN_DISABLED;
	if (rail->state == WNET_RAIL_DOWN)
		return rail->peer->wanted ? WNET_SHOWN_DOWN : WNET_SHOWN_IDLE;
	return rail->state == WNET_RAIL_UP ? WNET_SHOWN_UP : WNET_SHOWN_CONNECTING;
}

static bool put_peer(struct sk_buff *message, const struct wnet_peer *peer)
{
	const struct list_head *request;
	u32 waiting = 0;

	for (int i = 0; i < WNET_NR_CLASSES; i++)
		list_for_each(request, &peer->waiting[i])
			waiting++;
	return !nla_put_u32(message, WNET_A_PEER, peer->number) &&
	       !nla_put_string(message, WNET_A_REALM, peer->realm) &&
	       !nla_put_string(message, WNET_A_ROLE, peer->role) &&
	       !nla_put_u32(message, WNET_A_WAITING, waiting);
}

static bool put_credits(struct sk_buff *message, const struct wnet_credits *credits)
{
	return !nla_put_u32(message, WNET_A_URGENT_USED, credits->used[WNET_CLASS_URGENT]) &&
	       !nla_put_u32(message, WNET_A_URGENT_LIMIT, credits->limit[WNET_CLASS_URGENT]) &&
	       !nla_put_u32(message, WNET_A_SMALL_USED, credits->used[WNET_CLASS_SMALL]) &&
	       !nla_put_u32(message, WNET_A_SMALL_LIMIT, credits->limit[WNET_CLASS_SMALL]) &&
	       !nla_put_u32(message, WNET_A_BULK_USED, credits->used[WNET_CLASS_BULK]) &&
	       !nla_put_u32(message, WNET_A_BULK_LIMIT, credits->limit[WNET_CLASS_BULK]) &&
	       !nla_put_u32(message, WNET_A_WINDOW_USED, credits->bulk_bytes) &&
	       !nla_put_u32(message, WNET_A_WINDOW_LIMIT, credits->window);
}

static bool put_counters(struct sk_buff *message, const struct wnet_counters *counters)
{
	return !put_u64(message, WNET_A_REQUESTS, READ_ONCE(counters->requests)) &&
	       !put_u64(message, WNET_A_RESENDS, READ_ONCE(counters->resends)) &&
	       !put_u64(message, WNET_A_ERRORS, counters->errors) &&
	       !put_u64(message, WNET_A_COPIES, READ_ONCE(counters->copies)) &&
	       !put_u64(message, WNET_A_BYTES_SENT, READ_ONCE(counters->bytes_sent)) &&
	       !put_u64(message, WNET_A_BYTES_RECEIVED, READ_ONCE(counters->bytes_received)) &&
	       !put_u64(message, WNET_A_RDMA_READ_BYTES, READ_ONCE(counters->rdma_read_bytes)) &&
	       !put_u64(message, WNET_A_RDMA_WRITE_BYTES, READ_ONCE(counters->rdma_write_bytes));
}

static bool put_rail(struct sk_buff *message, struct netlink_callback *dump,
		     const struct wnet_rail *rail)
{
	void *header = begin_part(message, dump, WNET_CMD_GET_RAILS);
	static const struct wnet_credits no_credits;
	struct wnet_peer *peer = rail->peer;
	bool fits;

	if (!header)
		return false;
	spin_lock(&peer->lock);
	fits = put_peer(message, peer) &&
	       !nla_put(message, WNET_A_ADDRESSES, sizeof(*peer->addrs),
			peer->addrs + rail->addr) &&
	       !nla_put_string(message, WNET_A_DEVICE, rail->device) &&
	       !nla_put_u32(message, WNET_A_STATE, state_of(rail)) &&
	       !nla_put_u32(message, WNET_A_ERROR, -rail->last_error) &&
	       put_credits(message, rail->state == WNET_RAIL_UP ? &rail->credits : &no_credits) &&
	       put_counters(message, &rail->counters);
	spin_unlock(&peer->lock);
	if (fits)
		genlmsg_end(message, header);
	else
		genlmsg_cancel(message, header);
	return fits;
}

/* Peers are listed in the order of their numbers, so a dump goes on from a number and an index. */
static int get_rails(struct sk_buff *message, struct netlink_callback *dump)
{
	long *number = &dump->args[0], *index = &dump->args[1];
	struct wnet_peer *peer;

	mutex_lock(&wnet_peers_mutex);
	list_for_each_entry(peer, &wnet_peers, link) {
		if (peer->number < *number || !net_eq(peer->config.net, sock_net(message->sk)))
			continue;
		if (peer->number > *number)
			*index = 0;
		*number = peer->number;
		while (*index < peer->nr_rails && put_rail(message, dump, &peer->rails[*index]))
			++*index;
		if (*index < peer->nr_rails)
			break;
	}
	mutex_unlock(&wnet_peers_mutex);
	return message->len;
}

/* A bit for each rail to @ip. A peer of alternatives has no rails to choose among. */
static unsigned long rails_to(const struct wnet_peer *peer, const struct net *net, const u8 *ip)
{
	unsigned long rails = 0;

	if (peer->config.alternatives || !net_eq(peer->config.net, net))
		return 0;
	for (unsigned int i = 0; i < peer->nr_rails; i++)
		if (!memcmp(peer->addrs[i].ip, ip, sizeof(peer->addrs[i].ip)))
			rails |= BIT(i);
	return rails;
}

/* Another must be left, and one that works if the peer is connected. */
static bool can_spare(struct wnet_peer *peer, unsigned long rails)
{
	bool has_other = false;

	spin_lock(&peer->lock);
	for (unsigned int i = 0; i < peer->nr_rails; i++)
		has_other |= !(rails & BIT(i)) && !peer->rails[i].disabled &&
			     (peer->rails[i].state == WNET_RAIL_UP || !peer->nr_up);
	spin_unlock(&peer->lock);
	return has_other;
}

static int check_rails(const struct net *net, const u8 *ip, bool disabled)
{
	struct wnet_peer *peer;
	int error = -ENXIO;

	list_for_each_entry(peer, &wnet_peers, link) {
		unsigned long rails = rails_to(peer, net, ip);

		if (rails && disabled && !can_spare(peer, rails))
			return -EBUSY;
		if (rails)
			error = 0;
	}
	return error;
}

static int set_rail(struct sk_buff *request, struct genl_info *info)
{
	const struct net *net = genl_info_net(info);
	const struct wnet_addr *addr;
	struct wnet_peer *peer;
	bool disabled;
	int error;

	if (GENL_REQ_ATTR_CHECK(info, WNET_A_ADDRESSES) ||
	    GENL_REQ_ATTR_CHECK(info, WNET_A_DISABLED) ||
	    nla_len(info->attrs[WNET_A_ADDRESSES]) != sizeof(*addr))
		return -EINVAL;
	addr = nla_data(info->attrs[WNET_A_ADDRESSES]);
	disabled = nla_get_u8(info->attrs[WNET_A_DISABLED]);

	mutex_lock(&wnet_peers_mutex);
	error = check_rails(net, addr->ip, disabled);
	list_for_each_entry(peer, &wnet_peers, link) {
		unsigned long rails = error ? 0 : rails_to(peer, net, addr->ip), i;

		for_each_set_bit(i, &rails, WNET_MAX_ADDRS)
			wnet_rail_set_disabled(&peer->rails[i], disabled);
	}
	mutex_unlock(&wnet_peers_mutex);
	return error;
}

/* Kernels differ in where they keep a dump's attributes, so it is parsed again. */
static int parse_test(struct netlink_callback *dump, struct wnet_peer_config *config,
		      struct wnet_load *load)
{
	struct nlattr *attributes[WNET_NR_ATTRIBUTES];
	int error = genlmsg_parse(dump->nlh, &family, attributes, family.maxattr, policy, NULL);

	if (error)
		return error;
	if (!attributes[WNET_A_ADDRESSES] || !attributes[WNET_A_REALM] || !attributes[WNET_A_KEY] ||
	    nla_len(attributes[WNET_A_ADDRESSES]) % sizeof(struct wnet_addr))
		return -EINVAL;
	*config = (struct wnet_peer_config){
		.net = sock_net(dump->skb->sk),
		.realm = nla_data(attributes[WNET_A_REALM]),
		.key = nla_data(attributes[WNET_A_KEY]),
		.addrs = nla_data(attributes[WNET_A_ADDRESSES]),
		.nr_addrs = nla_len(attributes[WNET_A_ADDRESSES]) / sizeof(struct wnet_addr),
	};
	*load = (struct wnet_load){
		.flags = get_u32(attributes[WNET_A_TEST_FLAGS], 0),
		.size = get_u32(attributes[WNET_A_TEST_SIZE], 0),
		.depth = get_u32(attributes[WNET_A_TEST_DEPTH], 1),
		.count = get_u32(attributes[WNET_A_TEST_COUNT], U32_MAX),
		.duration_ms = get_u32(attributes[WNET_A_TEST_DURATION], 1000),
		.timeout_ms = get_u32(attributes[WNET_A_TEST_TIMEOUT], 10000),
	};
	return 0;
}

static int check_test(struct netlink_callback *dump)
{
	struct wnet_peer_config config;
	struct wnet_load load;

	return parse_test(dump, &config, &load);
}

static bool put_outcome(struct sk_buff *message, struct netlink_callback *dump)
{
	struct wnet_peer_config config;
	struct wnet_tally tally;
	struct wnet_load load;
	int error = parse_test(dump, &config, &load) ?: wnet_selftest(config, &load, &tally);

	if (error)
		return !nla_put_u32(message, WNET_A_ERROR, -error);
	return !put_u64(message, WNET_A_REQUESTS, tally.requests) &&
	       !nla_put_u32(message, WNET_A_RESULT_RAILS, tally.rails) &&
	       !put_u64(message, WNET_A_RESULT_ELAPSED, tally.elapsed_ns) &&
	       !put_u64(message, WNET_A_RESULT_FASTEST, tally.fastest_ns) &&
	       !put_u64(message, WNET_A_RESULT_SLOWEST, tally.slowest_ns) &&
	       !put_u64(message, WNET_A_RESULT_TOTAL, tally.total_ns);
}

/*
 * A dump's first part is made under a lock that all families share, so it stays empty.
 * The test runs for the second, in the caller's recvmsg(), while the dump holds the module.
 */
static int test(struct sk_buff *message, struct netlink_callback *dump)
{
	long part = dump->args[0]++;
	void *header;

	if (part > 1)
		return 0;
	header = begin_part(message, dump, WNET_CMD_TEST);
	if (!header || (part && !put_outcome(message, dump)))
		return -ENOBUFS;
	genlmsg_end(message, header);
	return message->len;
}

static const struct genl_ops operations[] = {
	{ .cmd = WNET_CMD_GET_TIMEOUTS, .doit = get_timeouts },
	{ .cmd = WNET_CMD_GET_RAILS, .dumpit = get_rails },
	{ .cmd = WNET_CMD_SET_TIMEOUTS, .doit = set_timeouts, .flags = GENL_ADMIN_PERM },
	{ .cmd = WNET_CMD_SET_RAIL, .doit = set_rail, .flags = GENL_ADMIN_PERM },
	{ .cmd = WNET_CMD_TEST, .start = check_test, .dumpit = test, .flags = GENL_ADMIN_PERM },
};

static struct genl_family family __ro_after_init = {
	.name = WNET_GENL_NAME,
	.version = WNET_GENL_VERSION,
	.maxattr = WNET_NR_ATTRIBUTES - 1,
	.policy = policy,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = operations,
	.n_ops = ARRAY_SIZE(operations),
};

int __init wnet_netlink_register(void)
{
	return genl_register_family(&family);
}

void wnet_netlink_unregister(void)
{
	genl_unregister_family(&family);
}

MODULE_ALIAS_GENL_FAMILY(WNET_GENL_NAME);
