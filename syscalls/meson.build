syscalls_lib = static_library('syscalls', 'table/lookup.cc', include_directories: root_include)
syscalls_dep = declare_dependency(include_directories: root_include, link_with: syscalls_lib)
