recovery_counter = executable(
  'counter', 'counter.c',
  c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-g'], pie: true,
  dependencies: dependency('threads'),
  override_options: ['optimization=0'],
)
recovery_under_way = executable(
  'under_way', 'under_way.c',
  c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-g', '-Wno-unused-parameter'], pie: true,
  include_directories: root_include,
  dependencies: dependency('threads'),
  override_options: ['optimization=0'],
)

test(
  'recovery',
  find_program('/usr/bin/python3'),
  args: ['-Bm', 'pytest', '-rpfEs', '--color=no', meson.current_source_dir()],
  env: {'MVEE_TEST_BUILD': meson.project_build_root()},
  depends: [mvee, recovery_counter, recovery_under_way],
  suite: 'e2e',
  timeout: 1800,
)
