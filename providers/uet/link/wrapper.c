// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "link/wrapper.h"

static struct uet_link *inner_of(struct uet_link *link)
{
	return container_of(link, struct uet_wrapper, link)->inner;
}

static void mirror_fields(struct uet_link *link)
{
	const struct uet_link_ops *ops = link->ops;

	*link = *inner_of(link);
	link->ops = ops;
}

void uet_wrapper_init(struct uet_wrapper *wrapper,
		      const struct uet_link_ops *ops, struct uet_link **link)
{
	wrapper->inner = *link;
	wrapper->link.ops = ops;
	mirror_fields(&wrapper->link);
	*link = &wrapper->link;
}

int uet_wrapper_query(struct uet_link *link, struct uet_link_attr *attr)
{
	struct uet_link *inner = inner_of(link);

	return inner->ops->query(inner, attr);
}

int uet_wrapper_watch(struct uet_link *link)
{
	struct uet_link *inner = inner_of(link);

	return inner->ops->watch(inner);
}

int uet_wrapper_start(struct uet_link *link)
{
	struct uet_link *inner = inner_of(link);
	int err = inner->ops->start(inner);

	mirror_fields(link);
	return err;
}

void uet_wrapper_stop(struct uet_link *link, bool forked)
{
	struct uet_link *inner = inner_of(link);

	inner->ops->stop(inner, forked);
	mirror_fields(link);
}

int uet_wrapper_claim_pid(struct uet_link *link, uint16_t *pid)
{
	struct uet_link *inner = inner_of(link);
	int err = inner->ops->claim_pid(inner, pid);

	link->rx_fd = inner->rx_fd;
	return err;
}

int uet_wrapper_set_multicast(struct uet_link *link, const struct uet_ip *group,
			      bool member)
{
	struct uet_link *inner = inner_of(link);
	int err = inner->ops->set_multicast(inner, group, member);

	link->rx_fd = inner->rx_fd;
	return err;
}

void uet_wrapper_set_wakeups(struct uet_link *link, bool on)
{
	struct uet_link *inner = inner_of(link);

	inner->ops->set_wakeups(inner, on);
}
