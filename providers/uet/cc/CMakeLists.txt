# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_cc STATIC cc.c nscc.c rccc.c spray.c)
