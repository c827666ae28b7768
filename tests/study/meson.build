test(
  'study',
  find_program('/usr/bin/python3'),
  # scripts/test counts the lines that -r prints.
  args: ['-Bm', 'pytest', '-rpfEs', '--color=no', meson.current_source_dir()],
  env: {'MVEE_TEST_BUILD': meson.project_build_root()},
  depends: mvee,
  timeout: 600,
)
