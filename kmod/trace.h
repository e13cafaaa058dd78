/* SPDX-License-Identifier: GPL-2.0-or-later */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM weft

#if !defined(WEFT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define WEFT_TRACE_H

#include <linux/tracepoint.h>
#include <weft/wire_lease.h>

#include "target.h"

/* clang-format off */
DECLARE_EVENT_CLASS(weft_call_class,
	TP_PROTO(const struct weft_call *call),
	TP_ARGS(call),
	TP_STRUCT__entry(
		__field(dev_t, dev)
		__field(const void *, call)
		__array(char, op, 16)
		__field(u32, target)
		__field(u32, bytes)
		__field(int, status)
	),
	TP_fast_assign(
		__entry->dev = call->mount->sb->s_dev;
		__entry->call = call;
		strscpy_pad(__entry->op, weft_opcode_name(call->request.opcode), 16);
		__entry->target = call->request.service;
		__entry->bytes = call->request.bulk_size;
		__entry->status = call->request.status;
	),
	TP_printk("dev=%d:%d call=%p op=%s target=%s%u bytes=%u status=%d",
		  MAJOR(__entry->dev), MINOR(__entry->dev), __entry->call, __entry->op,
		  __print_symbolic(__entry->target >> 16, { 1, "MGT" }, { 2, "MDT" }, { 3, "OST" }),
		  __entry->target & 0xffff, __entry->bytes, __entry->status)
);

DEFINE_EVENT(weft_call_class, weft_request,
	TP_PROTO(const struct weft_call *call),
	TP_ARGS(call)
);

DEFINE_EVENT(weft_call_class, weft_reply,
	TP_PROTO(const struct weft_call *call),
	TP_ARGS(call)
);

TRACE_EVENT(weft_recall,
	TP_PROTO(const struct weft_mount *mount, const struct weft_recall *recall),
	TP_ARGS(mount, recall),
	TP_STRUCT__entry(
		__field(dev_t, dev)
		__field(u64, ino)
		__field(u8, kind)
		__field(u8, part)
		__field(u8, keep)
	),
	TP_fast_assign(
		__entry->dev = mount->sb->s_dev;
		__entry->ino = le64_to_cpu(recall->ino);
		__entry->kind = recall->kind;
		__entry->part = recall->part;
		__entry->keep = recall->keep;
	),
	TP_printk("dev=%d:%d ino=%llu kind=%u part=%u keep=%u", MAJOR(__entry->dev),
		  MINOR(__entry->dev), __entry->ino, __entry->kind, __entry->part, __entry->keep)
);

TRACE_EVENT(weft_evicted,
	TP_PROTO(const struct weft_mount *mount, u64 session),
	TP_ARGS(mount, session),
	TP_STRUCT__entry(
		__field(dev_t, dev)
		__field(u64, session)
	),
	TP_fast_assign(
		__entry->dev = mount->sb->s_dev;
		__entry->session = session;
	),
	TP_printk("dev=%d:%d session=%016llx", MAJOR(__entry->dev), MINOR(__entry->dev),
		  __entry->session)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kmod
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
