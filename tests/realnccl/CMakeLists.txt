# The simulator's runtime, linked so that one copy serves this NCCL and ddpbench's own module.
set(folder ${PROJECT_BINARY_DIR}/sim/cuda11)
configure_file(exports.map.in exports.map @ONLY)
add_library(sim_cudart11 SHARED cuda11.c)
target_link_libraries(sim_cudart11 PRIVATE sim_core sim_cuda_front sim_kernels sim_driver)
sim_library(sim_cudart11 cudart ${CUDAToolkit_VERSION_MAJOR} ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set_target_properties(sim_cudart11 PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${folder})
add_custom_command(TARGET sim_cudart11 POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
    $<TARGET_FILE_NAME:sim_cudart11> ${folder}/libcudart.so.11.0)

# All that `run` needs of the simulator.
add_custom_target(sim_for_realnccl)
add_dependencies(sim_for_realnccl sim_cudart11 sim_nvml sim_ptx)

if(NOT BUILD_TESTS OR NOT DDPBENCH_PYTEST_PYTHON)
    return()
endif()

add_test(NAME realnccl.setup COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup --cache ${PROJECT_BINARY_DIR})
set_tests_properties(realnccl.setup PROPERTIES LABELS realnccl FIXTURES_SETUP realnccl TIMEOUT 900)

# No test here judges a speed, so their launches can overlap.
add_test(NAME realnccl.launches
    COMMAND ${DDPBENCH_PYTEST_PYTHON} -B -m pytest ${DDPBENCH_PYTEST_OVERLAP} .
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(realnccl.launches PROPERTIES
    LABELS realnccl
    FIXTURES_REQUIRED realnccl
    RUN_SERIAL TRUE
    TIMEOUT 900
    ENVIRONMENT "DDPBENCH_BUILD_DIR=${PROJECT_BINARY_DIR}")
