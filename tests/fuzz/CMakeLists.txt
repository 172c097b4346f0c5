# With clang and fuzzer-no-link among the sanitizers, these are libFuzzer's programs. In any other
# build they only replay the files that they are given.
add_library(fuzz_support STATIC fuzz.c)
target_link_libraries(fuzz_support PUBLIC engine)
target_compile_definitions(fuzz_support PUBLIC "SEEDS=\"${CMAKE_CURRENT_SOURCE_DIR}/seeds\"")
if(DDPBENCH_SANITIZE MATCHES fuzzer)
    target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
else()
    target_sources(fuzz_support PRIVATE replay.c)
endif()

file(GLOB files CONFIGURE_DEPENDS fuzz_*.c)
foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WE)
    string(REPLACE fuzz_ "" reader ${name})
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${reader}/*)
    add_executable(${name} ${file})
    target_link_libraries(${name} PRIVATE fuzz_support)
    add_test(NAME ${name} COMMAND ${name} ${seeds})
    set_tests_properties(${name} PROPERTIES LABELS unit)
endforeach()

target_sources(fuzz_report PRIVATE mutate_json.c)
target_include_directories(fuzz_report PRIVATE ${JANSSON_INCLUDE_DIR})
