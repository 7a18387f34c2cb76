// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The engine's one lock. It sleeps, since its holder may share our CPU.
 * Programs cancel their polling threads, which must not leave it held.
 */
#include <sched.h>

#include "engine/private.h"
#include "util/clock.h"

/*
 * Holding off has to end. With enough threads one is always waiting, and none
 * of those receives; and no yield lets a thread of a lower priority run.
 */
#define MAX_PASS_NS (200 * NSEC_PER_USEC)
#define MAX_STEP_GAP_NS NSEC_PER_MSEC

void uet_engine_init_lock(struct uet_engine *engine)
{
	engine->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

bool uet_engine_trylock(struct uet_engine *engine)
{
	if (pthread_mutex_trylock(&engine->lock))
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &engine->cancel_state);
	return true;
}

void uet_engine_lock(struct uet_engine *engine)
{
	if (likely(uet_engine_trylock(engine)))
		return;

	/*
	 * The lock is not fair: those that loop on it look here, and hold off.
	 */
	engine->waiters++;
	pthread_mutex_lock(&engine->lock);
	engine->waiters--;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &engine->cancel_state);
}

void uet_engine_unlock(struct uet_engine *engine)
{
	int cancel_state = engine->cancel_state;

	pthread_mutex_unlock(&engine->lock);
	pthread_setcancelstate(cancel_state, NULL);
}

bool uet_engine_lock_to_poll(struct uet_engine *engine)
{
	if (likely(!engine->waiters && uet_engine_trylock(engine)))
		return true;
	if (uet_clock_ns() < engine->step_ns + MAX_STEP_GAP_NS)
		return false;
	uet_engine_lock(engine);
	return true;
}

void uet_engine_pass_lock(struct uet_engine *engine)
{
	uet_engine_unlock(engine);
	if (engine->waiters) {
		uint64_t limit_ns = uet_clock_ns() + MAX_PASS_NS;

		while (engine->waiters && uet_clock_ns() < limit_ns)
			sched_yield();
	}
	uet_engine_lock(engine);
}
