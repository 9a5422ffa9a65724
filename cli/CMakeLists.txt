ulpgate_list(CLI_LISTED commands cli/commands.inc ${commands_left_out})
list(TRANSFORM commands_left_out REPLACE ".+" "\"\\0\", " OUTPUT_VARIABLE quoted)
string(JOIN "" quoted ${quoted})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cli/left_out.h
  CONTENT "#define CLI_LEFT_OUT ${quoted}NULL\n#define CLI_LACKS \"${server_lacks}\"\n")

list(TRANSFORM commands_left_out REPLACE ".+" "commands/\\0.c" OUTPUT_VARIABLE files_left_out)
if(NOT POSTGRESQL_FOUND)
  list(APPEND files_left_out store.c)
endif()
add_executable(ulpgate ../fuzz/search/coverage_hooks.c)
foreach(folder . commands)
  ulpgate_sources(ulpgate ${folder} ${files_left_out})
endforeach()
target_link_libraries(ulpgate PRIVATE ulpgate_service ${CMAKE_DL_LIBS})
add_dependencies(ulpgate seeds)
# Exports are for the coverage hooks, which instrumented plug-ins call.
set_target_properties(ulpgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ENABLE_EXPORTS ON)
