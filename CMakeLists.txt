cmake_minimum_required(VERSION 3.21)
project(awe_automl LANGUAGES CXX)

option(AWE_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Threads REQUIRED)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
# Most of a binding's compile time is pybind11's own templates, so five share one compilation.
set(kernels ${sources})
list(FILTER kernels EXCLUDE REGEX "/bindings/[^/]*$")
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
target_include_directories(_core PRIVATE native)
target_link_libraries(_core PRIVATE Threads::Threads)
if(NOT MSVC)
  # Without fused multiply-adds, every vector path and every machine gives the same bits.
  target_compile_options(_core PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno
                                       -fno-trapping-math)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Jamming two passes over a row of lanes together keeps GCC from vectorizing either.
  target_compile_options(_core PRIVATE -fno-loop-unroll-and-jam)
  # Lanes never cross the module's boundary, so how a call would pass them does not matter.
  target_compile_options(_core PRIVATE -Wno-psabi)
endif()
if(AWE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_core PRIVATE ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(_core PRIVATE ${sanitizers})
endif()

install(TARGETS _core DESTINATION awe_automl)

# An editable install reads these from the checkout.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY search_spaces DESTINATION awe_automl)
  # A logged model carries the package's source, so the wheel must hold what builds it.
  install(DIRECTORY native DESTINATION awe_automl/build_inputs)
  install(FILES CMakeLists.txt pyproject.toml README.md DESTINATION awe_automl/build_inputs)
endif()
