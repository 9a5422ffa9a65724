# Lets ulpgate be built for a glibc from 2.17 to 2.34, as the wheel is and as clusters have.
include(CheckCSourceCompiles)
check_c_source_compiles("#include <features.h>
  _Static_assert(__GLIBC_PREREQ(2, 35), \"\");
  int main(void) {}" GLIBC_IS_NEW)

if(NOT GLIBC_IS_NEW)
  set(with_missing
    "$<$<COMPILE_LANGUAGE:C>:-D_GNU_SOURCE;-include${CMAKE_CURRENT_LIST_DIR}/old_glibc/missing.h>")
  target_compile_options(ulpgate_internal INTERFACE ${with_missing})
  target_link_libraries(ulpgate_internal INTERFACE pthread ${CMAKE_DL_LIBS})
endif()

# functions.inc has a line UG_LISTED(name) for each function that the oracle takes from libmvec.
set(callers oracle/graph/primitives.h oracle/cpu/vector.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${callers})
foreach(caller ${callers})
  file(READ ${caller} text)
  string(REGEX MATCHALL "LIBM\\([a-z0-9]+," calls "${text}")
  list(APPEND functions ${calls})
endforeach()
list(REMOVE_DUPLICATES functions)
list(REMOVE_ITEM functions "LIBM(name,")
list(TRANSFORM functions REPLACE "LIBM\\((.*)," "UG_LISTED(\\1)\n")
string(JOIN "" listed ${functions})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/old_glibc/functions.inc CONTENT "${listed}")
