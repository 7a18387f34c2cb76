// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "verbs/cq.h"

struct ibv_comp_channel *uet_create_comp_channel(struct ibv_context *context)
{
	struct uet_channel *channel = calloc(1, sizeof(*channel));
	int err;

	if (!channel)
		return NULL;
	err = uet_event_queue_init(&channel->queue, engine_of(context));
	if (err)
		goto err_free;
	err = uet_object_add(context, &channel->object, UET_OBJECT_CHANNEL);
	if (err)
		goto err_queue;

	channel->ibv.context = context;
	channel->ibv.fd = channel->queue.fd;
	return &channel->ibv;

err_queue:
	uet_event_queue_destroy(&channel->queue);
err_free:
	free(channel);
	return fail_with(err);
}

int uet_destroy_comp_channel(struct ibv_comp_channel *ibv)
{
	struct uet_channel *channel = to_uet_channel(ibv);

	if (uet_object_is_used(&channel->object))
		return set_errno(EBUSY);
	uet_event_queue_destroy(&channel->queue);
	uet_object_remove(ibv->context, &channel->object);
	free(channel);
	return 0;
}

int uet_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
		     void **cq_context)
{
	struct ibv_async_event event;

	if (uet_event_get(&to_uet_channel(channel)->queue, &event))
		return -1;
	*cq = event.element.cq;
	*cq_context = event.element.cq->cq_context;
	return 0;
}

void uet_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	uet_event_ack(&to_uet_cq(cq)->completions, nevents);
}
