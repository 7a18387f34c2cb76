// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "verbs/lock.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SPINS 256
#define YIELDS 64

/*
 * The holder may be waiting for this CPU. A yield does not help it if its
 * priority is lower, so in the end we sleep, though not through nanosleep(),
 * where the thread could be cancelled with other locks held.
 */
void uet_queue_lock_contended(struct uet_queue_lock *lock)
{
	static const struct timespec nap = { .tv_nsec = 50 * NSEC_PER_USEC };
	unsigned int tries = 0;

	while (atomic_load_explicit(&lock->held, memory_order_relaxed) ||
	       !queue_trylock(lock)) {
		if (tries == SPINS + YIELDS)
			syscall(SYS_nanosleep, &nap, NULL);
		else if (++tries > SPINS)
			sched_yield();
	}
}
