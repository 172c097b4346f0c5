# A replacement for libnvidia-ml. It reads the same settings as the simulated CUDA runtime.
add_library(sim_nvml SHARED nvml.c sensors.c state.c ../cuda/inventory.c)
target_link_libraries(sim_nvml PRIVATE sim_core)
set_target_properties(sim_nvml PROPERTIES C_VISIBILITY_PRESET default)
sim_library(sim_nvml nvidia-ml 1 ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
