find_package(Threads REQUIRED)

add_library(ddpshim MODULE
    collectives.c
    damage.c
    faults.c
    lifecycle.c
    point_to_point.c
    rules.c
    shim.c
    tally.c)
target_link_libraries(ddpshim PRIVATE MPI::MPI_C Threads::Threads)
set_target_properties(ddpshim PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
