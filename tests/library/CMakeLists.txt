add_executable(library_host host.c belongings.c)
target_link_libraries(library_host PRIVATE ddpbench_library ${CMAKE_DL_LIBS})
add_library(failing_calloc SHARED failing_calloc.c)
target_link_libraries(failing_calloc PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(library_host failing_calloc PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
