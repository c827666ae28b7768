test(
  'syscalls',
  executable(
    'syscalls_test',
    'bad_input_test.cc', 'layouts_test.cc', 'outputs_test.cc', 'records_test.cc', 'table_test.cc',
    dependencies: [syscalls_dep, gtest_dep],
    cpp_args: '-Wno-sign-compare',
    override_options: one_quick_unit,
  ),
  suite: 'unit',
)

static_library(
  'freestanding_codec', 'freestanding.cc',
  include_directories: root_include,
  cpp_args: ['-ffreestanding', '-fno-exceptions',  '-Wframe-larger-than=2048'],
)

test(
  'system-calls-page',
  find_program('sh'),
  args: ['-c', '"$0" | diff -u "$1" -', describe_calls, files('../../../docs/system-calls.md')],
  suite: 'unit',
)
