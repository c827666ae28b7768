syscalls_lib = static_library('syscalls', 'table/lookup.cc', include_directories: root_include)
syscalls_dep = declare_dependency(include_directories: root_include, link_with: syscalls_lib)

describe_calls = executable(
  'describe-calls', 'manual/describe_calls.cc',
  dependencies: [syscalls_dep, dependency('fmt')],
  override_options: ['optimization=0'],
  build_by_default: false,
)
