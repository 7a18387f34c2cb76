# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_util STATIC ids.c log.c pool.c timer.c)
