containment_programs = []
foreach name : ['bypassing', 'erring', 'probing', 'racing', 'reaching', 'steady', 'storing']
  containment_programs += executable(
    name, name + '.c',
    c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-Wno-unused-parameter'], pie: true,
    include_directories: root_include,
    override_options: ['optimization=1'],
  )
endforeach

test(
  'containment',
  executable(
    'containment_test',
    'chaos_test.cc', 'mapped_files_test.cc', 'matrix_test.cc', 'races_test.cc', 'ways_test.cc',
    dependencies: harness_dep,
    override_options: one_quick_unit,
  ),
  depends: [containment_programs, test_programs],
  suite: 'e2e',
  timeout: 1200,
)
