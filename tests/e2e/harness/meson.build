harness_lib = static_library(
  'harness',
  'failing_calls.cc', 'native.cc', 'process.cc', 'report.cc', 'scratch.cc', 'variants.cc',
  cpp_args: [
    '-DMVEE_BUILD_DIRECTORY="@0@"'.format(meson.project_build_root()),
    '-DMVEE_SOURCE_DIRECTORY="@0@"'.format(meson.project_source_root()),
  ],
  dependencies: [gtest_dep, dependency('nlohmann_json')],
  include_directories: root_include,
  override_options: one_quick_unit,
)
harness_dep = declare_dependency(
  link_with: harness_lib,
  include_directories: root_include,
  dependencies: gtest_dep,
)
