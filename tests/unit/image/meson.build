subdir('programs')

image_test_support = files('crashed_program.cc', 'support.cc')

image_test = executable(
  'image_test',
  'frame_rules_test.cc',
  'gdb_comparison_test.cc',
  'hooks_test.cc',
  'instruction_test.cc',
  'isolated_test.cc',
  'location_test.cc',
  'object_test.cc',
  'random_instructions_test.cc',
  'rewriting_test.cc',
  image_test_support,
  'symbolizer_test.cc',
  'wrapping_test.cc',
  dependencies: [image_dep, gtest_dep],
  override_options: one_quick_unit,
)
test('image', image_test, suite: 'unit', depends: image_programs, timeout: 300)

image_bench = executable(
  'image_bench',
  'image_bench.cc',
  image_test_support,
  dependencies: image_dep,
  override_options: one_quick_unit,
  build_by_default: false,
)
benchmark('image', image_bench, timeout: 300)
