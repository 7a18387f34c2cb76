// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An engine's life: made by name, started by its first QP, ended with care. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

#include "engine/private.h"
#include "util/log.h"
#include "wire/crc.h"
#include "wire/ses_hdr.h"

/* exit() may come from a signal handler, under the very lock that we want. */
#define EXIT_LOCK_TRIES 200
#define EXIT_LOCK_PAUSE_US 500

static struct list engines = { &engines, &engines };
static pthread_mutex_t engines_lock = PTHREAD_MUTEX_INITIALIZER;

static uint8_t *reserve(void *context, const struct uet_route *route,
			struct uet_header_cache *cache, uint32_t len)
{
	struct uet_engine *engine = context;

	if (unlikely(!uet_engine_is_live(engine)))
		return NULL;
	return engine->link->ops->tx_reserve(engine->link, route, cache, len);
}

static void commit(void *context)
{
	struct uet_engine *engine = context;

	engine->link->ops->tx_commit(engine->link);
}

/*
 * The kernel reports a missing page, where we would need a signal handler. The
 * process's id names no memory once its first thread has exited.
 */
static bool copy_checked(void *dst, const void *src, size_t len)
{
	struct iovec from = { (void *)src, len }, to = { dst, len };

	return process_vm_writev(gettid(), &from, 1, &to, 1, 0) == (ssize_t)len;
}

static int no_memory(const char *name)
{
	uet_err("%s: out of memory; free some, or raise the limit", name);
	return ENOMEM;
}

/* What SES must know of the link. Before start(), some of that is 0. */
static struct uet_ses_config link_config(const struct uet_engine *engine)
{
	const struct uet_link *link = engine->link;
	struct uet_ses_config config = engine->config;
	struct uet_pds_config defaults, *pds = &config.pds;

	uet_pds_default_config(&defaults);
	config.max_payload = uet_port_payload(&engine->port);
	pds->ports = link->ports;
	pds->cc.packet_size = UET_NOMINAL_OVERHEAD + UET_UDP_HDR_LEN +
			      UET_PDS_REQ_LEN + UET_SES_REQ_STD_LEN +
			      config.max_payload + UET_CRC_LEN;
	if (!pds->cc.rate_mbps)
		pds->cc.rate_mbps = engine->port.speed_mbps ?
					    engine->port.speed_mbps :
					    defaults.cc.rate_mbps;
	if (engine->started) {
		pds->rx_capacity = link->rx_capacity;
		pds->burst_bytes = link->burst_bytes;
		pds->cc.burst_packets = link->burst_packets;
	}
	return config;
}

static int create_ses(struct uet_engine *engine)
{
	struct uet_ses_config config;
	uint64_t seed;

	if (getentropy(&seed, sizeof(seed))) {
		uet_err("%s: no random numbers for keys (%s); allow getrandom(2)",
			engine->name, strerror(errno));
		return errno;
	}
	engine->config.copy_checked = copy_checked;
	engine->config.pds.output =
		(struct uet_pds_output){ engine, reserve, commit };
	config = link_config(engine);
	engine->ses = uet_ses_create(&config, seed);
	if (!engine->ses)
		return no_memory(engine->name);
	engine->pds = uet_ses_pds(engine->ses);
	return 0;
}

static int configure(struct uet_engine *engine, const char *text)
{
	struct uet_spec spec;
	int err = uet_spec_parse(&spec, text);

	if (!err)
		err = uet_link_create(&spec, &engine->link);
	if (err)
		return err;

	err = uet_engine_parse_options(&spec, &engine->config);
	if (!err)
		err = uet_spec_finish(&spec);
	if (!err)
		err = engine->link->ops->query(engine->link, &engine->port);
	if (!err)
		err = create_ses(engine);
	if (err)
		engine->link->ops->destroy(engine->link);
	return err;
}

static int create(const char *name, const char *spec, struct uet_engine **out)
{
	struct uet_engine *engine = calloc(1, sizeof(*engine));
	int err;

	if (!engine)
		return no_memory(name);
	snprintf(engine->name, sizeof(engine->name), "%s", name);
	err = configure(engine, spec);
	if (err) {
		free(engine);
		return err;
	}
	uet_engine_init_lock(engine);
	uet_thread_init(&engine->thread);
	list_init(&engine->listeners);
	list_add_tail(&engines, &engine->node);
	*out = engine;
	return 0;
}

static void log_counters(struct uet_engine *engine)
{
	const struct uet_link_counters *link = engine->link->counters;
	const struct uet_counters *core = uet_pds_counters(engine->pds);
	const struct {
		const char *name;
		uint64_t value;
	} counters[] = {
#define X(name) { #name, core->name },
		UET_COUNTERS(X)
#undef X
#define X(name) { #name, link->name },
			UET_LINK_COUNTERS(X)
#undef X
	};
	char text[ARRAY_SIZE(counters) * 48] = "";
	size_t len = 0;

	for (size_t i = 0; i < ARRAY_SIZE(counters) && len < sizeof(text); i++)
		if (counters[i].value)
			len += (size_t)snprintf(
				text + len, sizeof(text) - len, " %s=%" PRIu64,
				counters[i].name, counters[i].value);
	uet_info("%s: counters:%s", engine->name, text);
}

/* The last thing that a process does for its peers. */
static void take_leave(struct uet_engine *engine)
{
	if (!uet_engine_is_live(engine))
		return;
	uet_engine_linger(engine);
	log_counters(engine);
}

static void stop_link(struct uet_engine *engine, bool forked)
{
	if (engine->started)
		engine->link->ops->stop(engine->link, forked);
	engine->started = false;
	engine->num_pids = 0;
}

static void destroy(struct uet_engine *engine)
{
	uet_thread_stop(engine);
	take_leave(engine);
	stop_link(engine, false);
	uet_ses_destroy(engine->ses);
	engine->link->ops->destroy(engine->link);
	list_del(&engine->node);
	free(engine);
}

/* Returns the cancel state for unlock_engines(). */
static int lock_engines(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&engines_lock);
	return cancel_state;
}

static void unlock_engines(int cancel_state)
{
	pthread_mutex_unlock(&engines_lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static struct uet_engine *find(const char *name)
{
	struct uet_engine *engine;

	list_for_each(&engines, engine, node)
		if (!engine->dead && !strcmp(engine->name, name))
			return engine;
	return NULL;
}

int uet_engine_get(const char *name, const char *spec,
		   struct uet_engine **engine)
{
	int cancel_state = lock_engines();
	int err = 0;

	*engine = find(name);
	if (!*engine)
		err = create(name, spec, engine);
	if (!err)
		(*engine)->refs++;
	unlock_engines(cancel_state);
	return err;
}

void uet_engine_put(struct uet_engine *engine)
{
	int cancel_state = lock_engines();

	if (!--engine->refs)
		destroy(engine);
	unlock_engines(cancel_state);
}

bool uet_engine_is_dead(const struct uet_engine *engine)
{
	return engine->dead;
}

static int start_link(struct uet_engine *engine)
{
	struct uet_ses_config config;
	int err = uet_thread_start(engine);

	if (!err)
		err = engine->link->ops->start(engine->link);
	if (err)
		return err;
	engine->started = true;
	uet_port_refresh(engine);
	config = link_config(engine);
	uet_ses_configure(engine->ses, &config);
	return 0;
}

static int add_pid(struct uet_engine *engine)
{
	int err = engine->started ? 0 : start_link(engine);
	uint16_t pid;

	if (!err)
		err = engine->link->ops->claim_pid(engine->link, &pid);
	if (!err)
		err = uet_ses_add_pid(engine->ses, pid);
	if (!err)
		engine->num_pids++;
	return err;
}

int uet_engine_add_qp(struct uet_engine *engine, struct uet_ses_qp *qp)
{
	struct uet_ses *ses;
	int err;

	if (engine->dead) {
		uet_err("%s: this context was opened before fork(), and only the parent can use it; open the device again in the child",
			engine->name);
		return EPERM;
	}
	ses = uet_engine_enter(engine);
	err = uet_ses_add_qp(ses, qp);
	if (err == ENOSPC) {
		err = add_pid(engine);
		if (!err)
			err = uet_ses_add_qp(ses, qp);
	}
	if (!err && !engine->thread.stood_down) {
		err = uet_thread_arm(engine);
		if (err)
			uet_ses_remove_qp(qp);
	}
	uet_engine_leave(engine);
	return err;
}

static int attach_mcast(struct uet_engine *engine, struct uet_ses_qp *qp,
			const struct uet_ip *group)
{
	struct uet_link *link = engine->link;
	bool first;
	int err = uet_ses_attach_mcast(qp, group, &first);

	if (err || !first)
		return err;
	err = link->ops->set_multicast(link, group, true);
	if (!err)
		err = uet_thread_arm(engine);
	if (err) {
		link->ops->set_multicast(link, group, false);
		uet_ses_detach_mcast(qp, group, &first);
	}
	return err;
}

int uet_engine_set_mcast(struct uet_engine *engine, struct uet_ses_qp *qp,
			 const struct uet_ip *group, bool attach)
{
	bool last = false;
	int err;

	uet_engine_enter(engine);
	if (attach)
		err = engine->dead ? EPERM : attach_mcast(engine, qp, group);
	else
		err = uet_ses_detach_mcast(qp, group, &last);
	if (last && !engine->dead)
		engine->link->ops->set_multicast(engine->link, group, false);
	uet_engine_leave(engine);
	return err;
}

/* The child must get each engine between steps, so that it can free it. */
static void before_fork(void)
{
	struct uet_engine *engine;

	pthread_mutex_lock(&engines_lock);
	list_for_each(&engines, engine, node)
		uet_engine_lock(engine);
}

static void after_fork(void)
{
	struct uet_engine *engine;

	/* Backwards, since the first lock saved the true cancel state. */
	for (struct list *node = engines.prev; node != &engines;
	     node = node->prev) {
		engine = container_of(node, struct uet_engine, node);
		uet_engine_unlock(engine);
	}
	pthread_mutex_unlock(&engines_lock);
}

static void after_fork_in_child(void)
{
	struct uet_engine *engine;

	list_for_each(&engines, engine, node) {
		engine->dead = true;
		engine->waiters = 0;
		uet_thread_forget(&engine->thread);
		stop_link(engine, true);
	}
	after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

static bool lock_at_exit(struct uet_engine *engine)
{
	bool locked = false;

	engine->waiters++;
	for (int i = 0; i < EXIT_LOCK_TRIES && !locked; i++) {
		locked = uet_engine_trylock(engine);
		if (!locked)
			usleep(EXIT_LOCK_PAUSE_US);
	}
	engine->waiters--;
	return locked;
}

/* Other threads may still run, so the engines are left standing. */
__attribute__((destructor)) static void leave_at_exit(void)
{
	struct uet_engine *engine;

	if (pthread_mutex_trylock(&engines_lock))
		return;
	list_for_each(&engines, engine, node) {
		if (lock_at_exit(engine)) {
			take_leave(engine);
			uet_engine_unlock(engine);
		}
	}
	pthread_mutex_unlock(&engines_lock);
}
