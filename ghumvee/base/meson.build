base_dep = declare_dependency(include_directories: root_include, dependencies: fmt_dep)
