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

function(add_pytest name)
    add_test(NAME e2e.${name}
        COMMAND ${DDPBENCH_PYTEST_PYTHON} -B -m pytest ${ARGN}
        WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
    set_tests_properties(e2e.${name} PROPERTIES
        LABELS e2e
        RUN_SERIAL TRUE
        TIMEOUT 900
        ENVIRONMENT "DDPBENCH_BUILD_DIR=${PROJECT_BINARY_DIR}")
endfunction()

if(DDPBENCH_SANITIZE)
    add_pytest(sanitize -m sanitize . leaks.py)
else()
    # These judge no speed, so their launches can overlap.
    set(mostly_waiting bad_input faults hangs interruptions nccl_features nccl_versions placement
        slow_paths tracing)
    execute_process(COMMAND ${DDPBENCH_PYTEST_PYTHON} -c "import xdist"
        RESULT_VARIABLE lacks_xdist ERROR_QUIET)
    file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
    foreach(file IN LISTS files)
        string(REGEX REPLACE "^test_(.*)\\.py$" "\\1" name ${file})
        if(name IN_LIST mostly_waiting AND NOT lacks_xdist)
            add_pytest(${name} --numprocesses 4 ${file})
        else()
            add_pytest(${name} ${file})
        endif()
    endforeach()
endif()
