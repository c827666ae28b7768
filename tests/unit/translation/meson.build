test(
  'translation',
  executable(
    'translation_test', 'translation_test.cc',
    dependencies: [translation_dep, syscalls_dep, gtest_dep],
    override_options: one_quick_unit,
  ),
  suite: 'unit',
)
