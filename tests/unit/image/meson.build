subdir('programs')

image_test = executable(
  'image_test',
  'crashed_program.cc',
  'frame_rules_test.cc',
  'gdb_comparison_test.cc',
  'hooks_test.cc',
  'instruction_test.cc',
  'isolated_test.cc',
  'location_test.cc',
  'object_test.cc',
  'rewriting_test.cc',
  'support.cc',
  'symbolizer_test.cc',
  dependencies: [image_dep, gtest_dep],
  # The tests spend their time in the library and in other programs, and compile faster so.
  override_options: ['optimization=0'],
)
test('image', image_test, suite: 'unit', depends: image_programs, timeout: 300)
