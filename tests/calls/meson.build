families = [
  'descriptors', 'emulated', 'files', 'ipc', 'memory', 'options', 'processes', 'requests',
  'signals', 'sockets', 'system', 'waiting',
]
case_args = ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-fPIE', '-g', '-Wno-unused-parameter']

cases_lib = static_library(
  'cases', 'cases.c', 'older_calls.c',
  c_args: case_args,
  include_directories: root_include,
)

family_programs = [executable('make_calls', 'make_calls.c', pie: true)]
foreach family : families + ['leaks']
  family_programs += executable(
    family + '_calls', family + '.c',
    c_args: case_args,
    include_directories: root_include,
    link_with: cases_lib,
    override_options: ['optimization=0'],
    pie: true,
  )
endforeach

test(
  'calls',
  executable(
    'calls_test', 'calls_test.cc',
    cpp_args: '-DMVEE_CALL_FAMILIES="@0@"'.format(' '.join(families)),
    dependencies: [harness_dep, syscalls_dep],
    override_options: one_quick_unit,
  ),
  depends: family_programs,
  suite: 'e2e',
  timeout: 1200,
)
