/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A queue of events behind a pollable descriptor: completion or async ones. */
#ifndef UET_VERBS_EVENT_H
#define UET_VERBS_EVENT_H

#include <infiniband/verbs.h>
#include <pthread.h>

#include "util/list.h"

struct uet_engine;

struct uet_event_queue {
	int fd; /* a semaphore that counts the pending events */
	struct uet_engine *engine;
	pthread_mutex_t mutex; /* taken after any other lock */
	pthread_cond_t acked;
	struct list pending;
	struct list spare;
	bool abandoned; /* its context is closing: nobody will acknowledge */
};

/* An object's dealings with one queue. */
struct uet_event_source {
	struct uet_event_queue *queue; /* NULL if it reports to none */
	struct ibv_async_event event;  /* with its element filled in */
	struct list pending;
	int64_t unacked;
};

int uet_event_queue_init(struct uet_event_queue *queue,
			 struct uet_engine *engine);
void uet_event_queue_destroy(struct uet_event_queue *queue);

/* Waits as read() would on the descriptor. Returns 0, or -1 with errno set. */
int uet_event_get(struct uet_event_queue *queue, struct ibv_async_event *event);

/* The caller sets source->event.element. */
void uet_event_source_init(struct uet_event_source *source,
			   struct uet_event_queue *queue);
void uet_event_raise(struct uet_event_source *source, enum ibv_event_type type);
void uet_event_ack(struct uet_event_source *source, unsigned int count);

/*
 * Takes back the events that nobody has read, and waits until the others are
 * acknowledged. The source must have stopped raising them.
 */
void uet_event_source_destroy(struct uet_event_source *source);

#endif
