# Runs while a wheel is made. Copies the shared libraries that ours need, with their licences, but
# for those that every Linux has and that must be the system's own. Those of a conda
# environment stay where they are: its compilers have put its folder on our search path.
set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
set(bundled "${root}/lib/ulpgate/bundled")
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES "${root}/bin/ulpgate"
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|stdc\\+\\+|gcc_s|z)\\.so")
list(FILTER libraries EXCLUDE REGEX "/libulpgate\\.so$")
foreach(library IN LISTS libraries)
  string(FIND "${library}" "$ENV{CONDA_PREFIX}/lib/" at)
  if(at EQUAL 0 AND NOT "$ENV{CONDA_PREFIX}" STREQUAL "")
    list(REMOVE_ITEM libraries "${library}")
  endif()
endforeach()
if(NOT libraries)
  return()
endif()
file(MAKE_DIRECTORY "${bundled}/licences")
set(files)
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  file(REAL_PATH "${library}" file)
  file(COPY_FILE "${file}" "${bundled}/${name}")
  # dpkg may know a file of /usr/lib as one of /lib.
  string(REGEX REPLACE "^/usr" "*" file "${file}")
  list(APPEND files "${file}")
endforeach()

execute_process(COMMAND dpkg-query --search ${files} OUTPUT_VARIABLE owners ERROR_QUIET)
string(REGEX MATCHALL "[^\n]+" owners "${owners}")
list(TRANSFORM owners REPLACE ":.*" "")
foreach(package IN LISTS owners)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright "${bundled}/licences/${package}")
  endif()
endforeach()
