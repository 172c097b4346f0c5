add_executable(pattern_speed pattern_speed.c)
target_link_libraries(pattern_speed PRIVATE pure)
