// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>

#include "netlink.h"
#include "peer.h"

struct workqueue_struct *wnet_workqueue;

static int __init wnet_init(void)
{
	int error;

	wnet_workqueue = alloc_workqueue("weftnet", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!wnet_workqueue)
		return -ENOMEM;
	error = wnet_netlink_register();
	if (error)
		destroy_workqueue(wnet_workqueue);
	return error;
}

static void __exit wnet_exit(void)
{
	wnet_netlink_unregister();
	destroy_workqueue(wnet_workqueue);
	/* A socket's callback may still be returning, in a softirq. */
	synchronize_rcu();
}

module_init(wnet_init);
module_exit(wnet_exit);

MODULE_DESCRIPTION("The transport of the Weft parallel filesystem");
MODULE_LICENSE("GPL");
