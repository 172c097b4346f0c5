# find_package(ddpbench) gives the target ddpbench::ddpbench.
include(CMakeFindDependencyMacro)
find_dependency(MPI COMPONENTS C)
include(${CMAKE_CURRENT_LIST_DIR}/ddpbench-targets.cmake)
