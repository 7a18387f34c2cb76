# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Run in a guest, by tests/test_guest*.py.
add_executable(link_probe link_probe.c)
target_link_libraries(link_probe PRIVATE uet_link)
