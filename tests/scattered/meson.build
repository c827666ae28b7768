# Unoptimised and unhardened, so that each error is made as it is written.
bug_args = ['-O0', '-g', '-w', '-fno-builtin', '-U_FORTIFY_SOURCE', '-D_GNU_SOURCE', '-fPIE', '-pie', '-pthread']
bug_sources = files(
  'bugs/main.c', 'bugs/heap_spatial.c', 'bugs/heap_temporal.c', 'bugs/stack.c', 'bugs/elsewhere.c',
)
bugs = []
foreach outputs : [['bugs'], ['padded_bugs', 'padded_bugs.1']]
  is_padded = outputs.length() > 1
  bugs += custom_target(
    input: bug_sources, output: outputs, depend_files: 'bugs/bugs.h',
    command: [
      is_padded ? [compilers['mvee-cc'], '-fmvee-variants=2'] : [cc, '-fno-stack-protector'],
      bug_args, '-I', meson.project_source_root(), '-o', '@OUTPUT0@', '@INPUT@',
    ],
    depends: order_plugin,
    build_by_default: true,
  )
endforeach
alias_target('bugs', bugs)

test(
  'detection', find_program('/usr/bin/python3'),
  args: ['-EsBm', 'bench.detection', meson.project_build_root(), '--runs', '2'],
  workdir: meson.project_source_root(),
  depends: [bugs, mvee],
  suite: 'e2e',
  timeout: 900,
)

scattered_programs = [
  executable('objects', 'objects.cc', pie: true, override_options: ['optimization=0']),
]
foreach name, recipe : {
  'allocations': ['allocations.c', [], ['-pie']],
  'allocations_other': ['allocations.c', ['-DBUILD=1', '-O0'], ['-pie']],
  'allocations_fixed': ['allocations.c', [], ['-no-pie']],
  'allocations_apart': ['allocations.c', ['-DBUILD=1'], ['-no-pie', '-Wl,-Ttext-segment=0x20000000']],
  'allocations_static': ['allocations.c', [], ['-static', '-no-pie']],
  'allocations_static_apart': ['allocations.c', ['-DBUILD=1'], ['-static', '-no-pie', '-Wl,-Ttext-segment=0x20000000']],
  'echo_server': ['echo_server.c', [], ['-pie']],
  'own_allocator': ['own_allocator.c', [], ['-pie']],
}
  scattered_programs += executable(
    name, recipe[0],
    c_args: [
      '-D_GNU_SOURCE', '-g', '-fPIE', '-fno-builtin', '-Wno-unused-parameter', '-Wno-use-after-free',
      recipe[1],
    ],
    link_args: recipe[2],
    include_directories: root_include,
    override_options: ['optimization=1'],
  )
endforeach

test(
  'scattered',
  executable(
    'scattered_test', 'builds_test.cc', 'layout_test.cc', 'plan_test.cc',
    dependencies: [harness_dep, loader_dep],
    override_options: one_quick_unit,
  ),
  depends: [bugs, scattered_programs, test_programs, compilers['mvee-cc'], compilers['mvee-c++']],
  suite: 'e2e',
  timeout: 1200,
)
