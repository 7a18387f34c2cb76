// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The engine's one lock. It sleeps, since its holder may share our CPU.
 * Programs cancel their polling threads, which must not leave it held.
 */
#include "engine/private.h"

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

	/* The lock is not fair: those that loop on it look here, and hold off.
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
