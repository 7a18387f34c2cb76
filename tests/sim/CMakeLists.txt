# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(uet_sim STATIC
  check_idle.c events.c fabric.c faults.c host.c packet.c sim.c verbs.c)
target_include_directories(uet_sim PUBLIC ${CMAKE_SOURCE_DIR}/tests)
target_link_libraries(uet_sim PUBLIC uet_ses uet_cc uet_wire)

add_library(uet_sim_scenarios STATIC scenarios.c traffic.c)
target_link_libraries(uet_sim_scenarios PUBLIC uet_sim)

add_library(uet_sim_random STATIC
  check_buffer.c check_model.c random_command.c random_faults.c random_lives.c
  random_plan.c random_receives.c random_requests.c random_run.c)
target_link_libraries(uet_sim_random PUBLIC uet_sim)

add_executable(uet-sim main.c measure.c)
target_link_libraries(uet-sim PRIVATE uet_sim_scenarios uet_sim_random)

uet_test(sim-fabric SOURCES test_fabric.c LIBS uet_sim)
uet_test(sim-congestion SOURCES test_congestion.c LIBS uet_sim_scenarios)

uet_test(sim-random-repeats SOURCES random_test.c LIBS uet_sim_random)
add_test(NAME sim-random COMMAND uet-sim random --seeds 2000 --need-events)
set_tests_properties(sim-random PROPERTIES TIMEOUT 300)
include(check_mutants.cmake)
