desktop_args = ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-g', '-Wno-unused-parameter']
desktop_programs = [
  executable(
    'habits', 'habits.c',
    c_args: desktop_args, pie: true, export_dynamic: true,
    include_directories: root_include, override_options: ['optimization=1'],
  ),
  shared_module('leaking', 'leaking.c', c_args: desktop_args),
]

test(
  'desktop',
  find_program('../../scripts/isolated.sh'),
  args: ['/usr/bin/python3', '-Bm', 'pytest', '-rpfEs', '--color=no', meson.current_source_dir()],
  env: {'MVEE_TEST_BUILD': meson.project_build_root()},
  depends: [mvee, desktop_programs],
  # Firefox has deadlines of its own, which it would miss beside other tests.
  is_parallel: false,
  timeout: 1800,
)
