set(BUILD_TESTS OFF)
if(NOT DDPBENCH_TESTS STREQUAL "OFF")
    find_library(CMOCKA_LIBRARY cmocka)
    if(CMOCKA_LIBRARY)
        set(BUILD_TESTS ON)
    elseif(DDPBENCH_TESTS STREQUAL "ON")
        message(FATAL_ERROR "DDPBENCH_TESTS is ON, but cmocka was not found")
    endif()
endif()

if(BUILD_CUDA)
    find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(HIP_MAJOR OR (BUILD_CUDA AND NCCL_INCLUDE_DIR))
    add_subdirectory(sim)
endif()

# Needs no cmocka, since it is run on GPU nodes.
if(BUILD_CUDA OR BUILD_HIP)
    add_executable(cuda_pattern_test gpu/cuda_pattern_test.c)
    target_link_libraries(cuda_pattern_test PRIVATE pure ${CMAKE_DL_LIBS})
endif()

if(BUILD_CUDA)
    if(NCCL_INCLUDE_DIR)
        add_subdirectory(sim/nvml)
        add_subdirectory(sim/gaudi)
    elseif(DDPBENCH_CUDA STREQUAL "ON" AND DDPBENCH_TESTS STREQUAL "ON")
        message(FATAL_ERROR "The simulator is compiled against nccl.h, which was not found")
    endif()

    add_dependencies(cuda_pattern_test ddpbench_cuda)
    if(NCCL_INCLUDE_DIR AND NOT DDPBENCH_SANITIZE)
        add_test(NAME cuda_pattern_simulated COMMAND cuda_pattern_test)
        set(sim ${PROJECT_BINARY_DIR}/sim)
        set_tests_properties(cuda_pattern_simulated PROPERTIES LABELS unit
            ENVIRONMENT "LD_LIBRARY_PATH=${sim};DDPSIM_GPUS=1;DDPSIM_PTX=${sim}/kernels.ptx")
    endif()
endif()

if(BUILD_TESTS)
    add_subdirectory(unit)
    add_subdirectory(fuzz)
    add_subdirectory(shim)
    add_subdirectory(e2e)
    add_subdirectory(library)
    add_subdirectory(extended)
endif()

# After e2e, which finds pytest. The NCCL package that it uses is for x86-64.
if(TARGET sim_ptx AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64"
        AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12)
    add_subdirectory(realnccl)
endif()
