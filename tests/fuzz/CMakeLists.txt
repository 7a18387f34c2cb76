# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_fuzz_target OBJECT packets.c receive.c work.c world.c)
target_link_libraries(uet_fuzz_target PUBLIC uet_sim)

uet_test(fuzz-seeded SOURCES test_seeded.c LIBS uet_fuzz_target)

if(UET_FUZZ)
  add_executable(fuzz_receive)
  target_link_libraries(fuzz_receive PRIVATE uet_fuzz_target)
  target_link_options(fuzz_receive PRIVATE -fsanitize=fuzzer)
endif()
