ulpgate_library_sources()
