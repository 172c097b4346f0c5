# A relocatable tree, and packages of it. The folders are fixed, since the program finds its GPU
# module relative to itself.
include(CMakePackageConfigHelpers)

install(TARGETS ddpbench RUNTIME DESTINATION bin)
install(TARGETS ddpbench_library EXPORT ddpbench LIBRARY DESTINATION lib)
install(FILES include/ddpbench.h DESTINATION include)
if(BUILD_CUDA)
    install(TARGETS ddpbench_cuda LIBRARY DESTINATION lib/ddpbench)
endif()

# Not in bin, where they would shadow the real nccl-tests.
set(staged ${PROJECT_BINARY_DIR}/staged)
file(MAKE_DIRECTORY ${staged}/nccl-tests)
foreach(name IN LISTS DROP_IN_NAMES)
    file(CREATE_LINK ../../../bin/ddpbench ${staged}/nccl-tests/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${staged}/nccl-tests DESTINATION libexec/ddpbench)

install(DIRECTORY packaging scripts/slurm DESTINATION share/ddpbench USE_SOURCE_PERMISSIONS)
install(PROGRAMS scripts/export_model.py DESTINATION share/ddpbench)
install(DIRECTORY python/ddpbench/export DESTINATION share/ddpbench/python/ddpbench
    PATTERN __pycache__ EXCLUDE)
install(FILES README.md CONTRIBUTING.md DESTINATION share/doc/ddpbench)
install(DIRECTORY docs DESTINATION share/doc/ddpbench)

if(NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT ${staged}/ddpbench.1 ${staged}/ddpbench.bash
        COMMAND write_manual ${staged}/ddpbench.1 ${staged}/ddpbench.bash
        DEPENDS write_manual)
    add_custom_target(ddpbench_manual ALL DEPENDS ${staged}/ddpbench.1)
    install(FILES ${staged}/ddpbench.1 DESTINATION share/man/man1)
    install(FILES ${staged}/ddpbench.bash
        DESTINATION share/bash-completion/completions RENAME ddpbench)
endif()

install(EXPORT ddpbench NAMESPACE ddpbench:: FILE ddpbench-targets.cmake
    DESTINATION lib/cmake/ddpbench)
write_basic_package_version_file(${staged}/ddpbench-config-version.cmake
    COMPATIBILITY AnyNewerVersion)
configure_file(cmake/ddpbench-config.cmake.in ${staged}/ddpbench-config.cmake @ONLY)
install(FILES ${staged}/ddpbench-config.cmake ${staged}/ddpbench-config-version.cmake
    DESTINATION lib/cmake/ddpbench)
configure_file(cmake/ddpbench.pc.in ${staged}/ddpbench.pc @ONLY)
install(FILES ${staged}/ddpbench.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_PACKAGE_CONTACT "The ddpbench project" CACHE STRING "The maintainer of the .deb")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# Not from dpkg-shlibdeps: the GPU module is optional, so CUDA must not become a dependency.
# A list in the cache, which a site or an older version has put there, replaces only the MPI.
set(needs "${CPACK_DEBIAN_PACKAGE_DEPENDS}")
if(NOT DEFINED CPACK_DEBIAN_PACKAGE_DEPENDS)
    set(needs openmpi-bin)
    if("mpich" IN_LIST MPI_C_LIB_NAMES)
        set(needs mpich)
    endif()
endif()
string(REGEX REPLACE " *, *" ";" needs "${needs}")
list(APPEND needs libhwloc15 libjansson4 libyajl2 "libunistring2 | libunistring5")
list(REMOVE_DUPLICATES needs)
list(JOIN needs ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
include(CPack)
