# The first python3 on PATH is often a private one that lacks the system's pytest.
if(NOT DDPBENCH_PYTEST_PYTHON)
    foreach(python IN ITEMS python3 /usr/bin/python3)
        execute_process(COMMAND ${python} -c
            "import jsonschema, mpi4py, pytest, sys, xdist; print(sys.executable, end='')"
            RESULT_VARIABLE failed OUTPUT_VARIABLE path ERROR_QUIET)
        if(NOT failed)
            set(DDPBENCH_PYTEST_PYTHON "${path}" CACHE FILEPATH "A Python that has pytest" FORCE)
            break()
        endif()
    endforeach()
endif()
if(NOT DDPBENCH_PYTEST_PYTHON)
    if(DDPBENCH_TESTS STREQUAL "ON")
        message(FATAL_ERROR
            "The end-to-end tests need a python3 with pytest, xdist, jsonschema and mpi4py")
    endif()
    message(STATUS "No python3 has pytest, so the end-to-end tests are left out")
    return()
endif()

# A launch waits for most of its time, so it takes several to keep a core busy.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR workers "4 * ${cores}")
if(workers GREATER 16)
    set(workers 16)
endif()
set(overlap --numprocesses ${workers} --dist loadgroup)

# add_pytest(NAME LABELS MARKERS ARGUMENTS...). Each fills the machine.
function(add_pytest name labels markers)
    add_test(NAME ${name}
        COMMAND ${DDPBENCH_PYTEST_PYTHON} -B -m pytest -m "(${markers}) and not slow" ${ARGN}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(${name} PROPERTIES
        LABELS "${labels}"
        RESOURCE_LOCK launches
        COST -1 # after the unit tests
        TIMEOUT 3600
        ENVIRONMENT "DDPBENCH_BUILD_DIR=${PROJECT_BINARY_DIR}")
endfunction()

if(DDPBENCH_SANITIZE)
    add_pytest(e2e.sanitize e2e sanitize ${overlap} leaks.py .)
    return()
endif()

add_pytest(e2e.quick e2e "not (long or large or timed)" ${overlap} .)
add_pytest(e2e.long "e2e;long" "long and not (large or timed)" ${overlap} .)
add_pytest(e2e.large "e2e;large" "large and not timed" ${overlap} .)
add_pytest(e2e.timed "e2e;timed" "timed and not large" .)
add_pytest(e2e.large_timed "e2e;large" "timed and large" .)
set_tests_properties(e2e.timed e2e.large_timed PROPERTIES RUN_SERIAL TRUE)
set(DDPBENCH_PYTEST_OVERLAP ${overlap} PARENT_SCOPE)
