# The compiled parts of the Python package, laid out as in an installed tree. pyproject.toml builds
# this target and installs this component.
add_custom_target(python_parts)
add_dependencies(python_parts ddpbench ddpbench_library)
set(in_package COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ddpbench RUNTIME DESTINATION bin ${in_package})
install(TARGETS ddpbench_library LIBRARY DESTINATION lib ${in_package} NAMELINK_SKIP)
foreach(module IN ITEMS ddpbench_cuda ddpbench_hip)
    if(TARGET ${module})
        add_dependencies(python_parts ${module})
        install(TARGETS ${module} LIBRARY DESTINATION lib/ddpbench ${in_package})
    endif()
endforeach()
