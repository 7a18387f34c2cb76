# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
foreach(part ccc nscc rccc spray)
  uet_test(cc-${part} SOURCES test_${part}.c LIBS uet_cc)
endforeach()
