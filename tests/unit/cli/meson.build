test(
  'cli',
  executable(
    'cli_test', 'cli_test.cc', 'config_test.cc',
    dependencies: [cli_dep, gtest_dep],
    override_options: one_quick_unit,
  ),
  suite: 'unit',
)
