harness_lib = static_library(
  'harness',
  'native.cc', 'process.cc', 'report.cc', 'scratch.cc',
  cpp_args: '-DMVEE_BUILD_DIRECTORY="@0@"'.format(meson.project_build_root()),
  dependencies: [gtest_dep, dependency('nlohmann_json')],
  include_directories: root_include,
  override_options: one_quick_unit,
)
harness_dep = declare_dependency(
  link_with: harness_lib,
  include_directories: root_include,
  dependencies: gtest_dep,
)
