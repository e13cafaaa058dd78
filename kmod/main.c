// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>
#include <weft/version.h>

#include "context.h"
#include "io.h"
#include "super.h"

struct workqueue_struct *weft_finish_wq;

static struct file_system_type weft_type = {
	.owner = THIS_MODULE,
	.name = "weft",
	.init_fs_context = weft_context_init,
	.parameters = weft_parameters,
	.kill_sb = weft_super_kill,
};
MODULE_ALIAS_FS("weft");

static int __init weft_init(void)
{
	int error;

	weft_finish_wq = alloc_workqueue("weft-finish", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!weft_finish_wq)
		return -ENOMEM;
	error = weft_inode_cache_create();
	if (error)
		goto destroy_workqueue;
	error = weft_io_pool_create();
	if (error)
		goto destroy_inode_cache;
	error = register_filesystem(&weft_type);
	if (!error)
		return 0;

	weft_io_pool_destroy();
destroy_inode_cache:
	weft_inode_cache_destroy();
destroy_workqueue:
	destroy_workqueue(weft_finish_wq);
	return error;
}

static void __exit weft_exit(void)
{
	unregister_filesystem(&weft_type);
	destroy_workqueue(weft_finish_wq);
	weft_io_pool_destroy();
	weft_inode_cache_destroy();
}

module_init(weft_init);
module_exit(weft_exit);
MODULE_DESCRIPTION("The Weft parallel filesystem");
MODULE_VERSION(WEFT_VERSION);
MODULE_LICENSE("GPL");
