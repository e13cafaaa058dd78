/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between kernels. Kbuild defines WNET_HAVE_X if probes/X.c compiles. */
#ifndef WNET_COMPAT_H
#define WNET_COMPAT_H

#include <linux/uio.h>
#include <net/sock.h>

#include "probed.h"

/* Older kernels infer this from sk_allocation. */
static inline void wnet_avoid_task_frag(struct sock *sk)
{
#ifdef WNET_HAVE_task_frag
	sk->sk_use_task_frag = false;
#endif
}

/* Sends pages by reference, and advances @pages. Returns the bytes sent or an error. */
static inline int wnet_splice_pages(struct socket *sock, struct iov_iter *pages)
{
#ifdef WNET_HAVE_sendpage
	/* These kernels may define MSG_SPLICE_PAGES, but copy in spite of it. */
	int total = 0;

	while (iov_iter_count(pages)) {
		size_t offset = pages->bvec->bv_offset + pages->iov_offset;
		size_t size = min_t(size_t, iov_iter_single_seg_count(pages),
				    PAGE_SIZE - offset_in_page(offset));
		int more = size < iov_iter_count(pages) ? MSG_MORE | MSG_SENDPAGE_NOTLAST : 0;
		int sent = kernel_sendpage(sock, nth_page(pages->bvec->bv_page, offset / PAGE_SIZE),
					   offset_in_page(offset), size,
					   MSG_DONTWAIT | MSG_NOSIGNAL | more);

		if (sent <= 0)
			return total ?: sent;
		iov_iter_advance(pages, sent);
		total += sent;
	}
	return total;
#else
	struct msghdr message = {
		.msg_iter = *pages,
		.msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_SPLICE_PAGES,
	};
	int sent = sock_sendmsg(sock, &message);

	if (sent > 0)
		iov_iter_advance(pages, sent);
	return sent;
#endif
}

#endif
