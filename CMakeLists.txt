cmake_minimum_required(VERSION 3.20...4.0)
project(gdcore LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)

find_package(xsimd 13 QUIET)
if(NOT xsimd_FOUND)
  # The pythran package ships xsimd's headers.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE pythran_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  add_library(xsimd INTERFACE)
  target_include_directories(xsimd SYSTEM INTERFACE "${pythran_dir}")
endif()

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 -mavx512f -mavx512cd -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(default_isas baseline avx2 avx512)
else()
  set(default_isas baseline)
endif()
set(GDCORE_ISAS "${default_isas}" CACHE STRING "The instruction sets to build a module for")

# Products are fused only where the code says so, which extended precision depends on.
set(math_flags -ffp-contract=off -fno-math-errno -fno-trapping-math)
# GCC 12 takes its own AVX-512 headers to read uninitialized values.
set(warning_flags -Wall -Wextra -Wno-missing-field-initializers
                  "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")

option(GDCORE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
if(GDCORE_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)

# A module for each instruction set: within one, the linker would merge their inline functions.
foreach(isa IN LISTS GDCORE_ISAS)
  set(module _core_${isa})
  pybind11_add_module(${module} NO_EXTRAS ${sources})
  target_include_directories(${module} PRIVATE cpp)
  target_compile_definitions(${module} PRIVATE GDCORE_MODULE=${module})
  target_compile_options(${module} PRIVATE ${flags_${isa}} ${math_flags} ${warning_flags})
  target_link_libraries(${module} PRIVATE xsimd $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  install(TARGETS ${module} DESTINATION gdcore)
endforeach()
