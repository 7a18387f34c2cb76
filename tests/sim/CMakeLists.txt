# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_sim STATIC
  events.c fabric.c faults.c host.c packet.c sim.c verbs.c)
target_include_directories(uet_sim PUBLIC ${CMAKE_SOURCE_DIR}/tests)
target_link_libraries(uet_sim PUBLIC uet_ses uet_cc uet_wire)
