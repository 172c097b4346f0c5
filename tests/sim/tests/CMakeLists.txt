add_library(sim_scenarios OBJECT scenario.c)
target_link_libraries(sim_scenarios PUBLIC sim_common ${CMOCKA_LIBRARY})

# The tests link the simulator's objects, with a kernel of their own instead of the product's.
add_executable(sim_tests harness.c main.c)
target_link_libraries(sim_tests PRIVATE sim_scenarios sim_core sim_cuda_front sim_engine
                                        sim_driver_front sim_nccl_front)
foreach(suite arithmetic collectives devices faults graphs log nccl runtime timing)
  target_sources(sim_tests PRIVATE test_${suite}.c)
  add_test(NAME sim_${suite} COMMAND sim_tests ${suite})
  set_tests_properties(sim_${suite} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

add_executable(sim_test_libraries test_libraries.c)
target_link_libraries(sim_test_libraries PRIVATE sim_common ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
target_compile_definitions(
  sim_test_libraries PRIVATE SIM_DIRECTORY="${CMAKE_BINARY_DIR}/sim"
                             CUDART_SONAME="libcudart.so.${CUDAToolkit_VERSION_MAJOR}")
add_dependencies(sim_test_libraries sim_nccl)
add_test(NAME sim_libraries COMMAND sim_test_libraries)
set_tests_properties(sim_libraries PROPERTIES LABELS unit TIMEOUT 60)
