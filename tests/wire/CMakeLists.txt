# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(wire_fields STATIC fields.c)
target_link_libraries(wire_fields PUBLIC uet_wire PkgConfig::CMOCKA)

foreach(name layouts packet vectors)
  uet_test(wire_${name} SOURCES ${name}.c LIBS wire_fields)
endforeach()
target_compile_definitions(wire_vectors PRIVATE
  DEFAULT_VECTORS="${CMAKE_SOURCE_DIR}/../shared/vectors")
