test(
  'cli',
  executable(
    'cli_test', 'cli_test.cc',
    dependencies: [cli_dep, gtest_dep],
    override_options: ['optimization=0'],
  ),
  suite: 'unit',
)
