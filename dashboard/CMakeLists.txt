# Posting needs none of the server's libraries.
ulpgate_sources(ulpgate_service . export.c)
ulpgate_sources(ulpgate_service common common/files.c)
if(NOT POSTGRESQL_FOUND)
  return()
endif()

target_sources(ulpgate_service PRIVATE export.c common/files.c)
foreach(folder store web pages/*)
  ulpgate_sources(ulpgate_service ${folder} web/server.c)
endforeach()
if(MICROHTTPD_FOUND)
  target_sources(ulpgate_service PRIVATE web/server.c)
endif()
if(NOT CHART_JS)
  set(CHART_JS ${PROJECT_SOURCE_DIR}/packaging/no_charts.js)
endif()

# files.inc has a line UG_LISTED(symbol, name, path) for each file that the program carries.
set(listed "UG_LISTED(chart_js, \"assets/chart.js\", \"${CHART_JS}\")\n")
macro(carry path name)
  string(MAKE_C_IDENTIFIER ${name} symbol)
  string(APPEND listed "UG_LISTED(${symbol}, \"${name}\", \"dashboard/${path}\")\n")
  list(APPEND carried dashboard/${path})
endmacro()

file(GLOB paths CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  migrations/*.sql sql/*.sql templates/*.* assets/*.*)
foreach(path ${paths})
  carry(${path} ${path})
endforeach()

# pages.inc has a line UG_LISTED(name) for each page.
file(GLOB paths CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} pages/*/page.c pages/*/query.sql)
foreach(path ${paths})
  string(REGEX REPLACE "^pages/(.*)/.*" "\\1" page ${path})
  if(path MATCHES "sql$")
    carry(${path} sql/pages/${page}.sql)
  else()
    carry(pages/${page}/view.js assets/pages/${page}.js)
    string(APPEND pages "UG_LISTED(${page})\n")
  endif()
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/dashboard/common/files.inc CONTENT "${listed}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/dashboard/web/pages.inc CONTENT "${pages}")
ulpgate_embed(common/files.c ${carried})
