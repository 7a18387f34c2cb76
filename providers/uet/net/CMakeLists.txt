# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_net STATIC arp.c checksum.c frame.c icmp.c neigh.c net.c)
