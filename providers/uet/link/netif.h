/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the kernel says about its network interfaces. */
#ifndef UET_LINK_NETIF_H
#define UET_LINK_NETIF_H

#include "link/link.h"

/*
 * Looks an interface up by @ifindex, or by @name if that is 0. Returns ENODEV,
 * and logs nothing, if there is none.
 */
int uet_netif_query(const char *name, uint32_t ifindex,
		    struct uet_link_attr *attr);

/* The interfaces that get a device by default, best first. */
int uet_netif_defaults(char names[UET_MAX_LINKS][IF_NAMESIZE],
		       unsigned int *count);

/*
 * A descriptor that any change of interface or address makes readable, or -1.
 */
int uet_netif_watch(void);
void uet_netif_drain(int fd);

#endif
