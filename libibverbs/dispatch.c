// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The exported verbs: each call goes to whoever made its object. */
#include <errno.h>

#include "libibverbs/handlers.h"
#include "libibverbs/system.h"

#define OURS(object) uet_owns_context((object)->context)

/* Handlers for what our devices lack, one for each way of reporting it. */
#define REFUSE_CALL(...) (errno = EOPNOTSUPP)
#define REFUSE_FD(...) (errno = EOPNOTSUPP, -1)
#define REFUSE_OBJECT(...) (errno = EOPNOTSUPP, NULL)

static bool owns_event(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return OURS(event->element.cq);
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
		return OURS(event->element.qp);
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return OURS(event->element.srq);
	default:
		return false;
	}
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define VERB(type, symbol, version, failure, parameters, arguments, ours, \
	     handler)                                                     \
	type symbol parameters                                            \
	{                                                                 \
		__typeof__(symbol) *theirs;                               \
                                                                          \
		if (ours)                                                 \
			return handler arguments;                         \
		theirs = uet_system_##symbol();                           \
		return theirs ? theirs arguments : (failure);             \
	}
/* NOLINTEND(bugprone-macro-parentheses) */
#include "libibverbs/table.h"
