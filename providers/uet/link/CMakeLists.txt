# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(NL_ROUTE REQUIRED IMPORTED_TARGET libnl-route-3.0)

add_library(uet_link STATIC
  fault.c link.c loopback.c netif.c spec.c wrapper.c
  udp.c udp_express.c udp_ports.c udp_rx.c udp_tx.c
  vfio.c vfio_options.c)
target_link_libraries(uet_link PUBLIC uet_util PRIVATE uet_vfio PkgConfig::NL_ROUTE)
