/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The lock of a queue. It is held briefly and seldom contended, so it costs one
 * atomic operation, and nothing for a queue that only one thread uses.
 */
#ifndef UET_VERBS_LOCK_H
#define UET_VERBS_LOCK_H

#include <stdatomic.h>

#include "util/util.h"

struct uet_queue_lock {
	atomic_bool held;
	bool single_threaded;
};

void uet_queue_lock_contended(struct uet_queue_lock *lock);

static inline bool queue_trylock(struct uet_queue_lock *lock)
{
	return !atomic_exchange_explicit(&lock->held, true,
					 memory_order_acquire);
}

static inline void queue_lock(struct uet_queue_lock *lock)
{
	if (!lock->single_threaded && unlikely(!queue_trylock(lock)))
		uet_queue_lock_contended(lock);
}

static inline void queue_unlock(struct uet_queue_lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
