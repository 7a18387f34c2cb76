// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The child of a fork() shares a queue's descriptor with its parent, and may
 * have inherited the mutex locked, so it must use neither.
 */
#include "verbs/event.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "engine/engine.h"
#include "util/log.h"

struct uet_event {
	struct list on_queue;
	struct list on_source;
	struct uet_event_source *source;
	enum ibv_event_type type;
};

int uet_event_queue_init(struct uet_event_queue *queue,
			 struct uet_engine *engine)
{
	*queue = (struct uet_event_queue){
		.fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE),
		.engine = engine,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.acked = PTHREAD_COND_INITIALIZER,
	};
	list_init(&queue->pending);
	list_init(&queue->spare);
	return queue->fd < 0 ? errno : 0;
}

static void free_events(struct list *events)
{
	struct uet_event *event, *next;

	list_for_each_safe(events, event, next, on_queue)
		free(event);
}

void uet_event_queue_destroy(struct uet_event_queue *queue)
{
	close(queue->fd);

	/* Only a fork can leave it locked, and the lists half changed. */
	if (pthread_mutex_trylock(&queue->mutex))
		return;
	free_events(&queue->pending);
	free_events(&queue->spare);
	pthread_mutex_unlock(&queue->mutex);
}

void uet_event_source_init(struct uet_event_source *source,
			   struct uet_event_queue *queue)
{
	source->queue = queue;
	list_init(&source->pending);
}

/*
 * The descriptor is used through syscall() wherever a lock is held, since the
 * C library's wrappers would let the thread be cancelled there.
 */
static void give_token(struct uet_event_queue *queue)
{
	const uint64_t one = 1;

	syscall(SYS_write, queue->fd, &one, sizeof(one));
}

/* Fails if a reader has the token already; it then finds no event for it. */
static void take_token_back(struct uet_event_queue *queue)
{
	uint64_t token;
	struct iovec iov = { .iov_base = &token, .iov_len = sizeof(token) };

	syscall(SYS_preadv2, queue->fd, &iov, 1L, -1L, -1L, RWF_NOWAIT);
}

static bool is_live(const struct uet_event_source *source)
{
	return source->queue && !uet_engine_is_dead(source->queue->engine);
}

void uet_event_raise(struct uet_event_source *source, enum ibv_event_type type)
{
	struct uet_event_queue *queue = source->queue;
	struct uet_event *event;

	if (!is_live(source))
		return;

	pthread_mutex_lock(&queue->mutex);
	event = list_first(&queue->spare, struct uet_event, on_queue);
	if (event)
		list_del(&event->on_queue);
	else
		event = malloc(sizeof(*event));
	if (event) {
		event->source = source;
		event->type = type;
		list_add_tail(&queue->pending, &event->on_queue);
		list_add_tail(&source->pending, &event->on_source);
	}
	pthread_mutex_unlock(&queue->mutex);

	if (event)
		give_token(queue);
	else
		uet_err("an event is lost: out of memory");
}

static void retire(struct uet_event_queue *queue, struct uet_event *event)
{
	list_del(&event->on_source);
	list_del(&event->on_queue);
	list_add_after(&queue->spare, &event->on_queue);
}

static bool pop(struct uet_event_queue *queue, struct ibv_async_event *out)
{
	struct uet_event *event;

	pthread_mutex_lock(&queue->mutex);
	event = list_first(&queue->pending, struct uet_event, on_queue);
	if (event) {
		*out = event->source->event;
		out->event_type = event->type;
		event->source->unacked++;
		retire(queue, event);
	}
	pthread_mutex_unlock(&queue->mutex);
	return event;
}

int uet_event_get(struct uet_event_queue *queue, struct ibv_async_event *event)
{
	uint64_t token;

	if (uet_engine_is_dead(queue->engine)) {
		errno = EIO;
		return -1;
	}
	do {
		if (read(queue->fd, &token, sizeof(token)) < 0)
			return -1;
	} while (!pop(queue, event));
	return 0;
}

void uet_event_ack(struct uet_event_source *source, unsigned int count)
{
	struct uet_event_queue *queue = source->queue;

	if (!is_live(source))
		return;

	pthread_mutex_lock(&queue->mutex);
	source->unacked -= count;
	pthread_cond_broadcast(&queue->acked);
	pthread_mutex_unlock(&queue->mutex);
}

void uet_event_source_destroy(struct uet_event_source *source)
{
	struct uet_event_queue *queue = source->queue;
	struct uet_event *event, *next;

	if (!is_live(source))
		return;

	pthread_mutex_lock(&queue->mutex);
	list_for_each_safe(&source->pending, event, next, on_source) {
		retire(queue, event);
		take_token_back(queue);
	}
	while (source->unacked > 0 && !queue->abandoned)
		pthread_cond_wait(&queue->acked, &queue->mutex);
	pthread_mutex_unlock(&queue->mutex);
}
