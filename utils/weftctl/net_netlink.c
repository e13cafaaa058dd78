// SPDX-License-Identifier: GPL-2.0-or-later
/* Requests to weftnet.ko, over generic netlink. */
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "servers/common/log.h"
#include "utils/weftctl/net.h"

struct exchange {
	void (*take)(struct nlattr **attributes, void *context);
	void *context;
	int error;
};

struct nl_msg *weftctl_netlink_request(enum wnet_command command, bool is_dump)
{
	struct nl_msg *request = nlmsg_alloc();

	if (!request || !genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, 0, 0,
				     is_dump ? NLM_F_DUMP : 0, command, WNET_GENL_VERSION))
		weft_fatal("out of memory");
	return request;
}

uint64_t weftctl_netlink_number(const struct nlattr *attribute)
{
	if (!attribute)
		return 0;
	return nla_len(attribute) == sizeof(uint32_t) ? nla_get_u32(attribute) :
							nla_get_u64(attribute);
}

static int on_reply(struct nl_msg *reply, void *argument)
{
	struct nlattr *attributes[WNET_NR_ATTRIBUTES];
	struct exchange *exchange = argument;

	if (genlmsg_parse(nlmsg_hdr(reply), 0, attributes, WNET_NR_ATTRIBUTES - 1, NULL))
		exchange->error = -EBADMSG;
	else if (exchange->take)
		exchange->take(attributes, exchange->context);
	return NL_OK;
}

/* libnl's own error numbers lose the difference between the kernel's. */
static int on_error(struct sockaddr_nl *from, struct nlmsgerr *failure, void *argument)
{
	struct exchange *exchange = argument;

	(void)from;
	exchange->error = failure->error;
	return NL_STOP;
}

static int converse(struct nl_sock *sock, struct nl_msg *request, struct exchange *exchange)
{
	int family = genl_connect(sock) ?: genl_ctrl_resolve(sock, WNET_GENL_NAME), result = family;

	if (family == -NLE_OBJ_NOTFOUND)
		return weft_fail(
			-ENOPKG,
			"the weftnet module is neither loaded nor installed for this kernel; ping and selftest can do without it, with --userspace");
	if (family >= 0) {
		nlmsg_hdr(request)->nlmsg_type = family;
		nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, on_reply, exchange);
		nl_socket_modify_err_cb(sock, NL_CB_CUSTOM, on_error, exchange);
		result = nl_send_auto(sock, request);
	}
	if (result >= 0)
		result = nl_wait_for_ack(sock);
	if (exchange->error == -ENXIO || exchange->error == -EBUSY)
		return exchange->error;
	if (exchange->error == -EPERM)
		return weft_fail(-EPERM, "not permitted: this needs CAP_NET_ADMIN, which root has");
	if (exchange->error || result < 0)
		return weft_fail(-EIO, "cannot talk to the weftnet module: %s",
				 exchange->error ? strerror(-exchange->error) :
						   nl_geterror(result));
	return 0;
}

int weftctl_netlink_call(struct nl_msg *request,
			 void (*take)(struct nlattr **attributes, void *context), void *context)
{
	struct exchange exchange = { .take = take, .context = context };
	struct nl_sock *sock = nl_socket_alloc();
	int error;

	if (!sock)
		weft_fatal("out of memory");
	error = converse(sock, request, &exchange);
	nl_socket_free(sock);
	nlmsg_free(request);
	return error;
}
