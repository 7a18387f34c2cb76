# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(link_test_support STATIC support.c netns.c)
target_link_libraries(link_test_support PUBLIC uet_link PkgConfig::CMOCKA)

foreach(name spec netif udp_ports udp_traffic wrappers)
  uet_test(link_${name} SOURCES ${name}.c LIBS link_test_support)
endforeach()
target_link_options(link_udp_traffic PRIVATE
  LINKER:--wrap=syscall LINKER:--wrap=socket)
