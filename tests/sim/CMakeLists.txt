# Replacements for the vendors' libraries. They land in build/sim and are never installed.
add_library(sim_common INTERFACE)
target_include_directories(sim_common INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sim_common INTERFACE Threads::Threads m rt)

# The version scripts decide what is exported.
function(sim_objects name)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PRIVATE sim_common)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                           C_VISIBILITY_PRESET default)
endfunction()

function(sim_library target name major exports)
  target_link_libraries(${target} PRIVATE sim_common)
  # Stream threads outlive a dlclose, so their code must too.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
  # Not every compiler's default. The bundle's tests load these on a node without our libraries.
  if(NOT DDPBENCH_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--as-needed)
  endif()
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major} LINK_DEPENDS ${exports}
                         LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)
endfunction()

# These loops set the speed of every simulated run, in debug and sanitizer builds too.
set_source_files_properties(
  blas/blas.c engine/arithmetic.c ptx/access.c ptx/arithmetic.c ptx/warp.c
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;-ffp-contract=off;-fno-sanitize=all")

set_source_files_properties(kernels.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Debug>:-O1>)

sim_objects(sim_core core)
sim_objects(sim_engine engine)
sim_objects(sim_blas blas)

if(HIP_MAJOR)
  add_subdirectory(amd)
endif()

# The rest replaces libcudart, libcuda, libcublas and libnccl.
if(NOT BUILD_CUDA OR NOT NCCL_INCLUDE_DIR)
  return()
endif()
target_include_directories(sim_common SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
                                                       ${NCCL_INCLUDE_DIR})

sim_objects(sim_cuda_front cuda ptx)
sim_objects(sim_driver_front driver)
sim_objects(sim_nccl_front nccl)
target_sources(sim_nccl_front PRIVATE nvml/state.c)

add_library(sim_driver SHARED)
target_link_libraries(sim_driver PRIVATE sim_driver_front)
sim_library(sim_driver cuda 1 ${CMAKE_CURRENT_SOURCE_DIR}/driver/exports.map)

configure_file(cuda/exports.map.in cudart.map @ONLY)
add_library(sim_kernels OBJECT kernels.c)
target_link_libraries(sim_kernels PRIVATE sim_common pure)
add_library(sim_cudart SHARED)
target_link_libraries(sim_cudart PRIVATE sim_core sim_cuda_front sim_kernels sim_driver)
sim_library(sim_cudart cudart ${CUDAToolkit_VERSION_MAJOR} ${CMAKE_CURRENT_BINARY_DIR}/cudart.map)

add_library(sim_nccl SHARED)
target_link_libraries(sim_nccl PRIVATE sim_engine sim_nccl_front sim_cudart)
sim_library(sim_nccl nccl 2 ${CMAKE_CURRENT_SOURCE_DIR}/nccl/exports.map)

# For DDPSIM_PTX. A sanitizer sees nothing inside PTX, so its builds are spared the time.
if(NOT DDPBENCH_SANITIZE)
  add_library(sim_ptx_object OBJECT ${PROJECT_SOURCE_DIR}/src/vendor/gpu/module/kernels.cu)
  target_include_directories(sim_ptx_object PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                    ${PROJECT_SOURCE_DIR}/src/vendor/nvidia/cuda)
  set_target_properties(sim_ptx_object PROPERTIES CUDA_PTX_COMPILATION ON
                                                  CUDA_ARCHITECTURES 80-virtual)
  add_custom_target(
    sim_ptx ALL COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_OBJECTS:sim_ptx_object>
                        ${CMAKE_BINARY_DIR}/sim/kernels.ptx)
  add_dependencies(sim_ptx sim_ptx_object)
endif()

# Whatever runs on the simulated runtime needs it, or the toolkit's own would be loaded.
find_path(CUBLAS_INCLUDE_DIR cublas_v2.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(CUBLAS_INCLUDE_DIR)
  sim_objects(sim_cublas_front cublas)
  add_library(sim_cublas SHARED)
  target_link_libraries(sim_cublas PRIVATE sim_cublas_front sim_blas sim_cudart)
  sim_library(sim_cublas cublas ${CUDAToolkit_VERSION_MAJOR}
              ${CMAKE_CURRENT_SOURCE_DIR}/cublas/exports.map)
  add_dependencies(sim_nccl sim_cublas)
  if(TARGET sim_ptx)
    add_dependencies(sim_ptx sim_cublas)
  endif()
endif()

if(BUILD_TESTS)
  add_executable(sim_ptx_tests ptx/tests/test_ptx.c tests/harness.c)
  target_link_libraries(sim_ptx_tests PRIVATE sim_scenarios sim_core sim_cuda_front sim_engine
                                              sim_driver_front sim_nccl_front sim_kernels)
  add_test(NAME sim_ptx COMMAND sim_ptx_tests)
  set_tests_properties(sim_ptx PROPERTIES LABELS unit TIMEOUT 300)
  add_subdirectory(tests)
endif()
