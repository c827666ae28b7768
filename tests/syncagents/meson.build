if compilers.keys().length() == 0
  error('the tests need mvee-cc, and so the plugin headers of GCC; or configure with -Dtests=false')
endif

agent_args = ['-D_GNU_SOURCE', '-g', '-Wno-unused-parameter']
agent_programs = []
foreach name : ['library', 'lifetimes', 'locking']
  agent_programs += executable(
    name, 'programs' / name + '.c',
    c_args: agent_args, pie: true,
    include_directories: root_include,
    override_options: ['optimization=1'],
  )
endforeach

foreach source, recipe : {
  'atomics.c': ['mvee-cc', '-mcx16', '-latomic'],
  'openmp.c': ['mvee-cc', '-fopenmp'],
  'racy.c': ['mvee-cc', '-fmvee-order=all'],
  'standard.cc': ['mvee-c++', '-std=c++20'],
  'unseen.c': ['mvee-cc'],
}
  agent_programs += custom_target(
    input: 'programs' / source,
    output: '@BASENAME@',
    depfile: '@BASENAME@.d',
    command: [
      compilers[recipe[0]], agent_args, '-O2', '-fPIE', '-pie', '-Wall', '-Werror', '-I', meson.project_source_root(),
      '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@',
      recipe.get(1, []), recipe.get(2, []),
    ],
    depends: order_plugin,
    build_by_default: true,
  )
endforeach

test(
  'syncagents',
  executable(
    'syncagents_test', 'compiler_test.cc', 'modes_test.cc', 'order_test.cc',
    dependencies: [harness_dep, image_dep],
    override_options: one_quick_unit,
  ),
  depends: [agent_programs, compilers['mvee-cc'], compilers['mvee-c++']],
  suite: 'e2e',
  timeout: 1200,
)
