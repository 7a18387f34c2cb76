# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(SYSTEM_VERBS REQUIRED IMPORTED_TARGET libibverbs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)

add_executable(floor floor.c)

# An ordinary verbs program: it finds our device through uet-run.
add_executable(idle-qps idle_qps.c)
target_link_libraries(idle-qps PRIVATE PkgConfig::SYSTEM_VERBS)
