/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The files that the kernel would show for our devices, under
 * /sys/class/infiniband and /dev/infiniband. They exist only as answers to this
 * process's calls. Nothing here changes errno, unless it fails.
 */
#ifndef UET_PRELOAD_VIEW_H
#define UET_PRELOAD_VIEW_H

#include <stdbool.h>

#include "preload/sysfs.h"

#define UET_VIEW_MAX_PATH 128

enum uet_view_kind {
	UET_VIEW_FILE,
	UET_VIEW_DIRECTORY,
	UET_VIEW_CHAR_DEVICE,
};

struct uet_view_node {
	enum uet_view_kind kind;
	char path[UET_VIEW_MAX_PATH]; /* canonical */
	const struct uet_view_root *root;
	/* In a root itself, which the kernel's devices share, there is none. */
	struct ibv_device *device;
	const struct uet_sysfs_entry *entry;
	unsigned int index; /* in a series */
};

/* False for any other path, NULL included; quickly so outside the roots. */
bool uet_view_find(const char *path, struct uet_view_node *node);

/* Gives the @n-th child of a directory, or false if there are no more. */
bool uet_view_child(const struct uet_view_node *directory, unsigned int n,
		    struct uet_view_node *child);

/* The path of a real file with the same type and permissions. */
const char *uet_view_stand_in(const struct uet_view_node *node);

/* As open(). A directory has no descriptor: EOPNOTSUPP. */
int uet_view_open(const struct uet_view_node *node, int flags);

#endif
