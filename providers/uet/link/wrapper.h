/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A wrapper is a link that passes most of its work to another. */
#ifndef UET_LINK_WRAPPER_H
#define UET_LINK_WRAPPER_H

#include "link/link.h"

struct uet_wrapper {
	struct uet_link link;
	struct uet_link *inner;
};

/*
 * Each replaces *@link with a wrapper that owns it, or fails and leaves it
 * alone. The loopback wrapper, which every link has, also owns the counters.
 * There is a fault wrapper only if @spec has one of its options.
 */
int uet_loopback_wrap(struct uet_link **link);
int uet_fault_wrap(struct uet_spec *spec, struct uet_link **link);

void uet_wrapper_init(struct uet_wrapper *wrapper,
		      const struct uet_link_ops *ops, struct uet_link **link);

/* Operations that only forward, and keep the wrapper's fields up to date. */
int uet_wrapper_query(struct uet_link *link, struct uet_link_attr *attr);
int uet_wrapper_watch(struct uet_link *link);
int uet_wrapper_start(struct uet_link *link);
void uet_wrapper_stop(struct uet_link *link, bool forked);
int uet_wrapper_claim_pid(struct uet_link *link, uint16_t *pid);
int uet_wrapper_set_multicast(struct uet_link *link, const struct uet_ip *group,
			      bool member);
void uet_wrapper_set_wakeups(struct uet_link *link, bool on);

#endif
