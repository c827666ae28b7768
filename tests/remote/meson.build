test(
  'remote-protocol',
  executable(
    'protocol_test', 'wire_test.cc', 'peers_test.cc',
    dependencies: [gtest_dep, harness_dep, remote_dep],
    override_options: one_quick_unit,
  ),
  depends: mvee,
  suite: 'e2e',
  timeout: 600,
)

remote_builds = []
foreach name, flags : {'plain': ['-O0'], 'other': ['-O2', '-DOTHER_BUILD']}
  remote_builds += executable(
    'tenant_' + name, 'tenant.c',
    c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-g', flags], pie: true,
    link_args: name == 'other' ? ['-Wl,--no-as-needed', '-lm'] : [],
    include_directories: root_include,
  )
endforeach

test(
  'remote',
  find_program(meson.project_source_root() / 'scripts/isolated.sh'),
  args: [
    '/usr/bin/python3', '-Bm', 'pytest', '-rpfEs', '--color=no', meson.current_source_dir(),
  ],
  env: {'MVEE_TEST_BUILD': meson.project_build_root()},
  depends: [mvee, recovery_counter, remote_builds, test_programs],
  suite: 'e2e',
  timeout: 1800,
)
