find_package(Threads REQUIRED)

add_library(shim_common OBJECT
    barrier.c
    collectives.c
    damage.c
    exchange.c
    faults.c
    lifecycle.c
    point_to_point.c
    rules.c
    shim.c
    tally.c)
target_link_libraries(shim_common PUBLIC MPI::MPI_C Threads::Threads)

function(add_shim target name memory)
    add_library(${target} MODULE ${memory})
    target_link_libraries(${target} PRIVATE shim_common ${ARGN})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endfunction()

add_shim(ddpshim ddpshim memory_host.c)
if(TARGET sim_cudart)
    add_shim(ddpshim_cuda ddpshim-cuda memory_cuda.c sim_common sim_cudart)
endif()

add_library(ddpyield MODULE yield.c)
# It is also loaded into the shells that wrap a rank, which have no sanitizer.
target_compile_options(ddpyield PRIVATE -fno-sanitize=all)
target_link_options(ddpyield PRIVATE -fno-sanitize=all)
target_link_libraries(ddpyield PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ddpyield PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
# The tests' launcher preloads both.
add_dependencies(ddpshim ddpyield)

add_executable(shim_exercise exercise.c)
target_link_libraries(shim_exercise PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
set_target_properties(shim_exercise PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
