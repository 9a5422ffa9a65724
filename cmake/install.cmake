# What `cmake --install`, the .deb and the wheel hold. The component `core` is in all three, `system`
# in the first two, and `wheel` in the last. Every path in them is relative, so each can be moved.
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

# An RPATH, unlike a RUNPATH, also serves the libraries that the bundled ones need.
set_target_properties(ulpgate ulpgate_library PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
set_property(TARGET ulpgate ulpgate_library APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
set_property(TARGET ulpgate PROPERTY INSTALL_RPATH
  $ORIGIN/lib $ORIGIN/../lib $ORIGIN/../lib/ulpgate/bundled)
set_property(TARGET ulpgate_library PROPERTY INSTALL_RPATH $ORIGIN/ulpgate/bundled)

file(GLOB embedded ${packaging}/completion.* ${packaging}/ulpgate.1.in)
set_source_files_properties(cli/commands/completion.c cli/commands/manual.c TARGET_DIRECTORY ulpgate
  PROPERTIES OBJECT_DEPENDS "${embedded}" COMPILE_OPTIONS -Wa,-I${PROJECT_SOURCE_DIR})
add_custom_command(OUTPUT ulpgate.1.gz DEPENDS ulpgate
  COMMAND ulpgate manual > ulpgate.1
  COMMAND gzip -9nf ulpgate.1)
add_custom_target(manual ALL DEPENDS ulpgate.1.gz)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ulpgate-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(${packaging}/ulpgate.pc.in ulpgate.pc @ONLY)

# `ulpgate ci` gives builds a folder with only these, since a prefix's own may hold anything.
set(headers ${PROJECT_BINARY_DIR}/lib/ulpgate/include)
configure_file(kernels/include/ulpgate/target.h ${headers}/ulpgate/target.h COPYONLY)
configure_file(oracle/include/ulpgate/op.h ${headers}/ulpgate/op.h COPYONLY)
configure_file(${DLPACK_INCLUDE}/dlpack/dlpack.h ${headers}/ulpgate/fallback/dlpack/dlpack.h COPYONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)
install(TARGETS ulpgate DESTINATION bin)
install(TARGETS ulpgate_library DESTINATION lib)
get_property(shipped_targets GLOBAL PROPERTY ULPGATE_SHIPPED_TARGETS)
install(TARGETS ${shipped_targets} DESTINATION lib/ulpgate)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/ulpgate/seeds ${headers} DESTINATION lib/ulpgate)
install(DIRECTORY ${headers}/ DESTINATION include)
install(FILES ${packaging}/ulpgate-config.cmake ${PROJECT_BINARY_DIR}/ulpgate-config-version.cmake
  DESTINATION lib/cmake/ulpgate)
install(FILES ${PROJECT_BINARY_DIR}/ulpgate.pc DESTINATION lib/pkgconfig)
install(FILES LICENSE DESTINATION share/doc/ulpgate RENAME copyright)
install(FILES README.md DESTINATION share/doc/ulpgate)
install(DIRECTORY docs examples DESTINATION share/doc/ulpgate PATTERN __pycache__ EXCLUDE)
install(SCRIPT ${packaging}/linked_sources.cmake)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME system)
install(DIRECTORY python/ulpgate DESTINATION lib/ulpgate/python PATTERN __pycache__ EXCLUDE)
install(SCRIPT ${packaging}/link_package.cmake)
install(FILES ${PROJECT_BINARY_DIR}/ulpgate.1.gz DESTINATION share/man/man1)
install(FILES ${packaging}/completion.bash DESTINATION share/bash-completion/completions RENAME ulpgate)
install(FILES ${packaging}/completion.fish DESTINATION share/fish/vendor_completions.d RENAME ulpgate.fish)
# Debian's zsh reads the first under /usr, and any zsh the second under /usr/local.
foreach(folder vendor-completions site-functions)
  install(FILES ${packaging}/completion.zsh DESTINATION share/zsh/${folder} RENAME _ulpgate)
endforeach()

install(FILES ${packaging}/wheel_package.py DESTINATION lib/ulpgate/python/ulpgate RENAME __init__.py
  COMPONENT wheel EXCLUDE_FROM_ALL)
install(SCRIPT ${packaging}/bundle.cmake COMPONENT wheel EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ulpgate maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "differential fuzzer and CI gate for fused ML kernels")
set(CPACK_PACKAGE_DESCRIPTION
  "Judges CUDA, Triton, OpenCL and CPU kernels against a float64 oracle,\nwith no tolerance to type.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "git, python3 (>= 3.10)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "postgresql, ocl-icd-libopencl1")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/prerm)
include(CPack)
