/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef UET_LINK_VFIO_OPTIONS_H
#define UET_LINK_VFIO_OPTIONS_H

#include "link/spec.h"
#include "net/net.h"

/* Takes the options of a vfio: SPEC. Fills in all of *@config but the MAC. */
int uet_vfio_take_options(struct uet_spec *spec, struct uet_net_config *config);

#endif
