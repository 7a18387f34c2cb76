/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_VERBS_XRCD_H
#define UET_VERBS_XRCD_H

#include <sys/types.h>

#include "verbs/context.h"

/* What all of a process's openings of one file, on one device, share. */
struct uet_xrc_domain {
	struct list node;
	struct uet_engine *engine;
	int fd; /* keeps the inode's number from being reused; -1 if none */
	dev_t dev;
	ino_t ino;
	unsigned int openings;
	struct list qps; /* under the engine's lock */
};

struct uet_xrcd {
	struct ibv_xrcd ibv;
	struct uet_object object;
	struct uet_xrc_domain *domain;
};

static inline struct uet_xrcd *to_uet_xrcd(struct ibv_xrcd *xrcd)
{
	return container_of(xrcd, struct uet_xrcd, ibv);
}

struct ibv_xrcd *uet_open_xrcd(struct ibv_context *context,
			       struct ibv_xrcd_init_attr *attr);
int uet_close_xrcd(struct ibv_xrcd *xrcd);

#endif
