# With these checks GCC cannot compare an address with null at compile time, as the table does.
table_args = []
if get_option('b_sanitize').contains('undefined')
  table_args += '-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute'
endif

syscalls_lib = static_library(
  'syscalls', 'table/lookup.cc', cpp_args: table_args, include_directories: root_include,
)
syscalls_dep = declare_dependency(include_directories: root_include, link_with: syscalls_lib)

describe_calls = executable(
  'describe-calls', 'manual/describe_calls.cc',
  dependencies: [syscalls_dep, dependency('fmt')],
  override_options: ['optimization=0'],
  build_by_default: false,
)
