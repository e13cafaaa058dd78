// SPDX-License-Identifier: GPL-2.0-or-later
#include "change.h"

#define BODY_LIMIT SZ_8K

int weft_change_create(struct weft_change *change, struct weft_mount *mount, u16 type,
		       size_t fixed_size, size_t tail_size)
{
	size_t size = WEFT_RECORD_SIZE(fixed_size, tail_size);
	struct weft_op_shape shape = { .opcode = WEFT_OP_BATCH,
				       .records = size <= BODY_LIMIT ? size : 0 };
	struct weft_op *op = weft_op_create(mount, &shape);
	struct weft_writer bulk;

	if (!op)
		return -ENOMEM;
	if (!shape.records && weft_op_add_bulk(op, size, WNET_BULK_OUT)) {
		weft_op_put(op);
		return -ENOMEM;
	}
	bulk = weft_writer(op->bulk, size);
	change->op = op;
	change->fixed = weft_write(shape.records ? &op->call.body : &bulk, type, fixed_size, NULL,
				   tail_size);
	change->tail = change->fixed + fixed_size;
	return 0;
}
