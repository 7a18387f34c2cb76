# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
foreach(name ids log pool timer)
  uet_test(util-${name} SOURCES ${name}.c LIBS uet_util)
endforeach()
