base_dep = declare_dependency(
  link_with: static_library('base', 'format.cc', dependencies: fmt_dep),
  include_directories: root_include,
  dependencies: fmt_dep,
)
