// SPDX-License-Identifier: GPL-2.0-or-later
#include "wnet.h"

const char *wnet_strerror(int error)
{
	if (error < 0)
		error = -error;
	switch (error) {
	case EKEYREJECTED:
		return "the server has another key";
	case ENOENT:
		return "the server has no filesystem of that name";
	case EPROTONOSUPPORT:
		return "the server speaks another version of the protocol";
	case EPROTO:
		return "the other end does not speak Weft's protocol";
	case EBADMSG:
		return "a message was damaged on its way";
	case ECONNREFUSED:
		return "connection refused: no weftd listens at that address";
	case ETIMEDOUT:
		return "no answer in time";
	case WNET_EHUNGUP:
		return "the server hung up without an answer";
	case ENOTUNIQ:
		return "the addresses belong to different servers";
	case ENODEV:
		return "no RDMA device has that address or a route to it; see `rdma link`, or use @tcp";
	case WNET_EMEMLOCK:
		return "RDMA needs to lock more memory; raise the limit with `ulimit -l unlimited` or LimitMEMLOCK=infinity";
	case WNET_EUNFIT:
		return "the RDMA device lacks shared receive queues, RDMA READ or fast registration; use @tcp";
	default:
		return strerror(error);
	}
}
