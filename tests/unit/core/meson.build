test(
  'core',
  executable(
    'core_test', 'filter_test.cc', 'layout_test.cc', 'replication_test.cc',
    dependencies: [handlers_dep, gtest_dep],
    override_options: one_quick_unit,
  ),
  suite: 'unit',
)
