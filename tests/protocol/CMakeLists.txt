# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(protocol_rig STATIC legal.c rig.c tap.c)
target_link_libraries(protocol_rig PUBLIC uet_sim PkgConfig::CMOCKA)

foreach(name
    acks closing control departure exhaustion generations guaranteed idempotent
    loss malformed mapping marks nacks not_ready opening ordered sharing
    unreliable window wqes)
  uet_test(protocol-${name} SOURCES ${name}.c LIBS protocol_rig)
endforeach()
