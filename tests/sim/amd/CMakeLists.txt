# Replacements for HIP, RCCL, rocBLAS and AMD SMI. As RCCL itself is made, most of the first two is
# the source in ../cuda and ../nccl under HIP's names, compiled against HIP's real headers.
get_filename_component(sim .. ABSOLUTE)
set(of_cuda buffers.c events.c graphs.c launch.c runtime.c streams.c)
list(TRANSFORM of_cuda PREPEND ${sim}/cuda/)
file(GLOB of_nccl CONFIGURE_DEPENDS ${sim}/nccl/*.c)

foreach(file IN LISTS of_cuda of_nccl)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX MATCHALL "_*cuda[A-Z][A-Za-z_]*" found "${text}")
  list(APPEND names ${found})
endforeach()
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "^(_*)cuda(.*)" "#define \\1cuda\\2 \\1hip\\2")
list(JOIN names "\n" names)
file(CONFIGURE OUTPUT hip_names.h CONTENT "@names@\n" @ONLY)

# The module asks for HIP's symbols by version. The versions must exist, and then any symbol will do.
foreach(major RANGE 4 ${HIP_MAJOR})
  foreach(minor RANGE 19)
    string(APPEND versions "hip_${major}.${minor} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT hip.map CONTENT "@versions@" @ONLY)

add_library(sim_amd_common INTERFACE)
target_include_directories(sim_amd_common INTERFACE include ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(sim_amd_common INTERFACE HEALTH_VARIABLE="DDPSIM_AMD_SMI")
target_link_libraries(sim_amd_common INTERFACE sim_common hip_headers)
set(CMAKE_C_VISIBILITY_PRESET default)

# clang-tidy has seen these files once already.
function(compile_again target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE sim_amd_common pure)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()
compile_again(sim_hip_front ${of_cuda})
compile_again(sim_rccl_front ${of_nccl})
compile_again(sim_amd_state ${sim}/nvml/state.c)
# The kernels are slow to compile, and are the same under both names.
set(kernels sim_kernels)
if(NOT BUILD_CUDA OR NOT NCCL_INCLUDE_DIR)
  set(kernels sim_hip_kernels)
  compile_again(${kernels} ${sim}/kernels.c)
endif()

# Each has only its numbered name, as from a runtime package. -Bsymbolic keeps its copy of the core
# apart from that of a simulated CUDA in the same process.
function(amd_library target file)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE sim_amd_common)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} SUFFIX ""
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim)
endfunction()

amd_library(sim_hip amdhip64.so.${HIP_MAJOR} hip.c inventory.c)
target_link_libraries(sim_hip PRIVATE sim_core sim_hip_front ${kernels} pure)
target_link_options(sim_hip PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/hip.map)

amd_library(sim_rccl rccl.so.1)
target_link_libraries(sim_rccl PRIVATE sim_engine sim_rccl_front sim_amd_state sim_hip)

math(EXPR blas_major "${HIP_MAJOR} - 2")
amd_library(sim_rocblas rocblas.so.${blas_major} rocblas.c)
target_link_libraries(sim_rocblas PRIVATE sim_blas sim_hip)

amd_library(sim_amd_smi amd_smi.so.26 smi.c inventory.c)
target_link_libraries(sim_amd_smi PRIVATE sim_core sim_amd_state)

add_dependencies(sim_rccl sim_rocblas sim_amd_smi)
