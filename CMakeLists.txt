# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
cmake_minimum_required(VERSION 3.18)
project(uet-core VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

option(UET_WERROR "Treat warnings as errors" OFF)
option(UET_TESTS "Build the tests" ON)
set(UET_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE UET_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wshadow -Wformat=2
  -Wmissing-prototypes -Wstrict-prototypes -fno-semantic-interposition)
if(UET_WERROR)
  add_compile_options(-Werror)
endif()
if(UET_SANITIZE)
  add_compile_options(-fsanitize=${UET_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${UET_SANITIZE})
endif()
include_directories(${CMAKE_SOURCE_DIR} ${CMAKE_SOURCE_DIR}/providers/uet)

foreach(dir util providers/uet libibverbs preload tools bench)
  if(EXISTS ${CMAKE_SOURCE_DIR}/${dir}/CMakeLists.txt)
    add_subdirectory(${dir})
  endif()
endforeach()
if(UET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
