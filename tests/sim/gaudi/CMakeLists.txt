# A replacement for libSynapse, which also holds HCCL. It has its own copy of the core and the engine.
sim_objects(sim_gaudi_front .)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(sim_synapse SHARED)
target_link_libraries(sim_synapse PRIVATE sim_core sim_engine sim_gaudi_front)
sim_library(sim_synapse Synapse 1 ${exports})
# The real one has no number in its name.
set_property(TARGET sim_synapse PROPERTY SOVERSION)

if(BUILD_TESTS)
  add_executable(sim_gaudi_tests tests/harness.c tests/main.c)
  # The library itself, and not its objects, since the product opens it by name. The core here is
  # only for the helpers of the tests.
  target_link_libraries(sim_gaudi_tests PRIVATE sim_scenarios sim_core sim_synapse engine)
  foreach(suite backend hccl synapse)
    target_sources(sim_gaudi_tests PRIVATE tests/test_${suite}.c)
    add_test(NAME sim_gaudi_${suite} COMMAND sim_gaudi_tests ${suite})
    set_tests_properties(sim_gaudi_${suite} PROPERTIES LABELS unit TIMEOUT 300)
  endforeach()
endif()
