// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Stands in for the system's library on a machine that has an RDMA device.
 * Every verb writes its name to stderr, and returns the list of devices.
 */
#include <stdio.h>

#include "libibverbs/abi.h"

static uintptr_t called(const char *symbol)
{
	static struct ibv_device device = {
		.name = "mock0",
		.dev_name = "uverbs0",
	};
	static struct ibv_device *list[] = { &device, NULL };

	fprintf(stderr, "%s\n", symbol);
	return (uintptr_t)list;
}

#define VERB(type, symbol, version, failure, parameters, ...) \
	type symbol parameters                                \
	{                                                     \
		return (type)called(#symbol);                 \
	}
#include "libibverbs/table.h"
