# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Run in a guest, by tests/test_guest*.py.
add_executable(link_probe link_probe.c)
target_link_libraries(link_probe PRIVATE uet_link)

foreach(name packets neighbours)
  uet_test(net_${name} SOURCES ${name}.c host.c LIBS link_test_support uet_net)
endforeach()
foreach(name options queues)
  uet_test(vfio_${name} SOURCES ${name}.c LIBS link_test_support uet_vfio)
endforeach()
