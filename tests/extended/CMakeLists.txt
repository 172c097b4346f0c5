# ddpbench with one more collective and one more back end, each a file and a line in a list.
function(extend_list header list name)
    set(original ${PROJECT_SOURCE_DIR}/src/${header})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
    file(READ ${original} text)
    string(REPLACE "#define ${list}(X)" "#define ${list}(X) X(${name})" text "${text}")
    file(CONFIGURE OUTPUT lists/${header} CONTENT "@text@" @ONLY)
endfunction()

extend_list(measure/collective.h EACH_COLLECTIVE mirror)
extend_list(vendor/vendor.h EACH_VENDOR acme)

# The two files that expand the lists take the place of the engine's own.
add_executable(ddpbench_extended mirror.c vendor/acme/transport.c vendor/acme/vendor.c ${PROJECT_SOURCE_DIR}/src/main.c
    ${PROJECT_SOURCE_DIR}/src/measure/collective.c ${PROJECT_SOURCE_DIR}/src/vendor/vendor.c)
target_include_directories(ddpbench_extended BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/lists)
target_link_libraries(ddpbench_extended PRIVATE engine)
# Beside the GPU module.
set_target_properties(ddpbench_extended PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
