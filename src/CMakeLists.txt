set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER sources EXCLUDE REGEX "^[^/]*$|^run/library|/(cuda|hip|module)/")

# Neither MPI nor a vendor's header is on this target's path, so these parts cannot come to need one.
set(pure_parts "^(base|pattern|record|cli|table|limits|report|explain|compare)/|^doctor/[^/]*$"
    "/(judge|model|rules)/" half_reduce)
list(JOIN pure_parts | pure_parts)
set(pure_sources ${sources})
list(FILTER pure_sources INCLUDE REGEX ${pure_parts})
add_library(pure STATIC ${pure_sources})
target_include_directories(pure PUBLIC . PRIVATE ${JANSSON_INCLUDE_DIR} ${UNISTRING_INCLUDE_DIR}
    ${YAJL_INCLUDE_DIR})
target_link_libraries(pure PUBLIC Threads::Threads m PRIVATE ${JANSSON_LIBRARY} ${UNISTRING_LIBRARY}
    ${YAJL_LIBRARY})

include(report/html/page.cmake)

# These loops run on every byte, so they are vectorised in every build type. A sanitizer prevents it.
set(level -O3)
if(DDPBENCH_SANITIZE)
    set(level -O1)
endif()
set_source_files_properties(pattern/host.c vendor/mpi/half_reduce.c PROPERTIES COMPILE_OPTIONS ${level})

if(DDPBENCH_PORTABLE_ONLY)
    return()
endif()

list(REMOVE_ITEM sources ${pure_sources})
add_library(engine STATIC ${sources})
find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)
target_include_directories(engine SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
target_link_libraries(engine PUBLIC pure MPI::MPI_C ${CMAKE_DL_LIBS} PRIVATE ${HWLOC_LIBRARY})

add_executable(ddpbench main.c)
target_link_libraries(ddpbench PRIVATE engine)

# By these names, ddpbench stands in for nccl-tests.
file(GLOB descriptors CONFIGURE_DEPENDS measure/collectives/*.c)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/nccl-tests)
foreach(descriptor IN LISTS descriptors)
    file(STRINGS ${descriptor} line REGEX "\\.program = ")
    if(line MATCHES "\"([a-z_]+)\"")
        list(APPEND drop_in_names ${CMAKE_MATCH_1} ${CMAKE_MATCH_1}_mpi)
    endif()
endforeach()
foreach(name IN LISTS drop_in_names)
    file(CREATE_LINK ../ddpbench ${PROJECT_BINARY_DIR}/nccl-tests/${name} SYMBOLIC)
endforeach()

set(DROP_IN_NAMES ${drop_in_names} PARENT_SCOPE)

add_executable(write_manual write_manual.c)
target_link_libraries(write_manual PRIVATE engine)
set_target_properties(write_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(ddpbench_library SHARED run/library.c)
target_include_directories(ddpbench_library PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(ddpbench_library PRIVATE engine PUBLIC MPI::MPI_C)
target_link_options(ddpbench_library PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/run/library.map)
set_target_properties(ddpbench_library PROPERTIES
    OUTPUT_NAME ddpbench EXPORT_NAME ddpbench SOVERSION 0)

if(BUILD_CUDA)
    add_library(ddpbench_cuda MODULE
        vendor/gpu/module/blas.c vendor/gpu/module/kernels.cu vendor/gpu/module/memory.c
        vendor/nvidia/cuda/cublas.c vendor/nvidia/cuda/survey.c)
    target_include_directories(ddpbench_cuda PRIVATE vendor/nvidia/cuda)
    # Without exceptions or guarded statics, the module needs no C++ runtime.
    target_compile_options(ddpbench_cuda PRIVATE
        "$<$<COMPILE_LANGUAGE:CUDA>:--threads=0;-Xcompiler=-fno-exceptions,-fno-threadsafe-statics>"
        "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${DDPBENCH_WERROR}>>:--Werror=all-warnings;-Xptxas=--warn-on-spills>")
    target_link_libraries(ddpbench_cuda PRIVATE pure CUDA::cudart)
    target_link_options(ddpbench_cuda PRIVATE LINKER:--as-needed)
    set_target_properties(ddpbench_cuda PROPERTIES
        OUTPUT_NAME ddpbench-cuda
        PREFIX ""
        BUILD_RPATH "${CUDAToolkit_LIBRARY_DIR}"
        INSTALL_RPATH "${CUDAToolkit_LIBRARY_DIR}"
        CUDA_RUNTIME_LIBRARY Shared
        CUDA_VISIBILITY_PRESET hidden)
endif()

if(BUILD_HIP)
    add_subdirectory(vendor/amd/hip)
endif()
