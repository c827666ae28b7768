implicit_args = ['-D_GNU_SOURCE', '-fPIE', '-Wno-unused-parameter']
implicit_programs = [
  shared_library('hooked', 'library.c', override_options: ['optimization=2']),
  executable(
    'strict_c', 'strict.c', c_args: '-pedantic-errors',
    include_directories: root_include, override_options: ['c_std=c89'],
  ),
  executable('random_device', 'random_device.cc', override_options: ['optimization=0']),
  executable(
    'unwinding', 'unwinding.cc',
    include_directories: root_include, override_options: ['optimization=1'],
  ),
]
foreach name, recipe : {
  'hooked': ['hooked.c', ['-pie']],
  'hooked_static': ['hooked.c', ['-static', '-no-pie']],
  'libraries': ['libraries.c', ['-pie']],
  'processor': ['processor.c', ['-pie']],
  'requests': ['requests.c', ['-pie']],
}
  implicit_programs += executable(
    name, recipe[0],
    c_args: implicit_args, link_args: recipe[1],
    include_directories: root_include,
    override_options: ['optimization=2'],
  )
endforeach

test(
  'implicit-inputs',
  executable(
    'implicit_inputs_test', 'implicit_inputs_test.cc',
    dependencies: harness_dep,
    override_options: ['optimization=0'],
  ),
  depends: implicit_programs,
  suite: 'e2e',
  timeout: 600,
)
