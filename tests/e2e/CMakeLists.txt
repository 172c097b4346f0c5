# The first python3 on PATH is often a private one that lacks the system's pytest.
if(NOT DDPBENCH_PYTEST_PYTHON)
    foreach(python IN ITEMS python3 /usr/bin/python3)
        execute_process(COMMAND ${python} -c
            "import jsonschema, mpi4py, pytest, sys; print(sys.executable, end='')"
            RESULT_VARIABLE failed OUTPUT_VARIABLE path ERROR_QUIET)
        if(NOT failed)
            set(DDPBENCH_PYTEST_PYTHON "${path}" CACHE FILEPATH "A Python that has pytest" FORCE)
            break()
        endif()
    endforeach()
endif()
if(NOT DDPBENCH_PYTEST_PYTHON)
    if(DDPBENCH_TESTS STREQUAL "ON")
        message(FATAL_ERROR "The end-to-end tests need a python3 with pytest, jsonschema and mpi4py")
    endif()
    message(STATUS "No python3 has pytest, so the end-to-end tests are left out")
    return()
endif()

execute_process(COMMAND ${DDPBENCH_PYTEST_PYTHON} -c "import xdist"
    RESULT_VARIABLE lacks_xdist ERROR_QUIET)
if(NOT lacks_xdist)
    set(DDPBENCH_PYTEST_OVERLAP --numprocesses 3)
    set(DDPBENCH_PYTEST_OVERLAP ${DDPBENCH_PYTEST_OVERLAP} PARENT_SCOPE)
endif()

# add_pytest(NAME MARKERS ARGUMENTS...)
function(add_pytest name markers)
    add_test(NAME e2e.${name}
        COMMAND ${DDPBENCH_PYTEST_PYTHON} -B -m pytest -m "(${markers}) and not slow" ${ARGN}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(e2e.${name} PROPERTIES
        LABELS e2e
        TIMEOUT 900
        ENVIRONMENT "DDPBENCH_BUILD_DIR=${PROJECT_BINARY_DIR}")
endfunction()

if(DDPBENCH_SANITIZE)
    add_pytest(sanitize sanitize ${DDPBENCH_PYTEST_OVERLAP} . leaks.py)
    set_tests_properties(e2e.sanitize PROPERTIES RUN_SERIAL TRUE)
    return()
endif()

# Launches mostly wait, so ctest may run several files at once. Real speeds are judged alone.
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
foreach(file IN LISTS files)
    string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${file})
    add_pytest(${name} "not timed" ${file})
endforeach()
add_pytest(timed timed .)
set_tests_properties(e2e.timed PROPERTIES RUN_SERIAL TRUE COST -1)
# These call make in this build folder.
set_tests_properties(e2e.bench e2e.bundle e2e.install e2e.scripts PROPERTIES RESOURCE_LOCK make)
# The longest start first.
set_tests_properties(e2e.bundle e2e.collectives e2e.hangs e2e.install e2e.marks e2e.scripts
    PROPERTIES COST 100)
