# ddpbench with one more collective, test, finding and vendor. Each is its own files and one line in
# a list; no other line of src/ differs.
function(extend_list header list line)
    set(original ${PROJECT_SOURCE_DIR}/src/${header})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
    file(READ ${original} text)
    string(REPLACE "#define ${list}(X)" "#define ${list}(X) X(${line})" text "${text}")
    file(CONFIGURE OUTPUT lists/${header} CONTENT "@text@" @ONLY)
endfunction()

extend_list(measure/collective.h EACH_COLLECTIVE mirror)
extend_list(vendor/vendor.h EACH_VENDOR acme)
add_library(extended OBJECT mirror.c vendor/acme/transport.c vendor/acme/vendor.c)

if(DDPBENCH_SANITIZE)
    # Only the added back end runs here. Its two lists, unlike the others, size no struct.
    set(engine_sources measure/collective.c vendor/vendor.c)
    target_compile_definitions(extended PRIVATE FINDING_STOPPED_FAN=FINDING_DEVICE_HEALTH)
else()
    extend_list(record/tests.h EACH_TEST "BURST, burst")
    extend_list(record/findings.h EACH_FINDING
        [[STOPPED_FAN, "stopped-fan", FAIL, SETUP, true, YES, "Replace the fan.", "A fan is still."]])
    target_sources(extended PRIVATE suite/burst/burst.c)
    get_target_property(pure_sources pure SOURCES)
    get_target_property(engine_sources engine SOURCES)
endif()

target_link_libraries(extended PUBLIC engine)
target_include_directories(extended PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/lists)

# clang-tidy has seen the rest once already.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

# These objects stand in for their namesakes in the libraries. They judge no speed.
# As there, the pure ones do not see MPI's folder of headers, which may hold another iconv.h.
foreach(part pure engine)
    set(sources ${${part}_sources})
    list(FILTER sources EXCLUDE REGEX "^(base|pattern)/|html_assets") # they lie beneath the lists
    if(NOT sources)
        continue()
    endif()
    list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
    add_library(recompiled_${part} OBJECT ${sources})
    target_compile_options(recompiled_${part} PRIVATE -O0)
    target_link_libraries(recompiled_${part} PRIVATE ${part})
    target_include_directories(recompiled_${part} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/lists
        $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
    list(APPEND recompiled recompiled_${part})
endforeach()

# scripts/run builds the targets whose names start with ddpbench, so these do not.
add_executable(extended_ddpbench ${PROJECT_SOURCE_DIR}/src/main.c)
add_executable(extended_write_manual ${PROJECT_SOURCE_DIR}/src/write_manual.c)
foreach(program ddpbench write_manual)
    target_link_libraries(extended_${program} PRIVATE extended ${recompiled})
    # Beside the GPU module.
    set_target_properties(extended_${program} PROPERTIES
        OUTPUT_NAME ${program}_extended RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
