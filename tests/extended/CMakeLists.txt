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
extend_list(record/tests.h EACH_TEST "BURST, burst")
extend_list(record/findings.h EACH_FINDING
    [[STOPPED_FAN, "stopped-fan", FAIL, SETUP, true, YES, "Replace the fan.", "A fan is still."]])
extend_list(vendor/vendor.h EACH_VENDOR acme)

add_library(extended OBJECT mirror.c suite/burst/burst.c vendor/acme/transport.c vendor/acme/vendor.c)
target_include_directories(extended PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/lists)
foreach(part pure engine)
    get_target_property(sources ${part} SOURCES)
    list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/ REGEX "^[^/]")
    target_sources(extended PRIVATE ${sources})
    target_include_directories(extended PUBLIC $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
    get_target_property(libraries ${part} LINK_LIBRARIES)
    list(REMOVE_ITEM libraries pure)
    target_link_libraries(extended PUBLIC ${libraries})
endforeach()
# It compiles all the source a second time, and judges no speed.
target_compile_options(extended PRIVATE -O0)

add_executable(ddpbench_extended ${PROJECT_SOURCE_DIR}/src/main.c)
add_executable(write_manual_extended ${PROJECT_SOURCE_DIR}/src/write_manual.c)
foreach(program ddpbench_extended write_manual_extended)
    target_link_libraries(${program} PRIVATE extended)
    # Beside the GPU module.
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
