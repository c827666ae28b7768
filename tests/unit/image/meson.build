subdir('programs')

image_test = executable(
  'image_test',
  'hooks_test.cc',
  'instruction_test.cc',
  'object_test.cc',
  'rewriting_test.cc',
  'support.cc',
  dependencies: [image_dep, gtest_dep],
  # The tests spend their time in the library and in other programs, and compile faster so.
  override_options: ['optimization=0'],
)
test('image', image_test, suite: 'unit', depends: image_programs, timeout: 300)
