test(
  'properties',
  executable(
    'properties_test', 'codec_test.cc', 'layouts_test.cc', 'log_test.cc',
    dependencies: [process_dep, gtest_dep],
    override_options: one_quick_unit,
  ),
  suite: 'unit',
  timeout: 300,
)
