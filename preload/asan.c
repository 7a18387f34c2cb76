// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "preload/asan.h"

const char *__asan_default_options(void)
{
	return UET_ASAN_OPTION;
}
