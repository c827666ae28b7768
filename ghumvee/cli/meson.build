# Both are used as headers alone: mvee is linked statically, and Debian has no static toml++.
cli11_dep = dependency('CLI11', include_type: 'system')
toml_dep = dependency('tomlplusplus').partial_dependency(includes: true)

cli_lib = static_library(
  'cli',
  'combinations.cc', 'config_file.cc', 'doctor.cc', 'executable.cc', 'front.cc', 'isa_limits.cc',
  'option_table.cc', 'options.cc', 'output_files.cc', 'own_process.cc', 'profiles.cc', 'program.cc', 'requirements.cc',
  'spelling.cc', 'study.cc', firefox_profile,
  cpp_args: ['-DMVEE_VERSION="@0@"'.format(meson.project_version()), '-DTOML_ENABLE_FORMATTERS=0'],
  link_with: endpoint_lib,
  dependencies: [base_dep, cli11_dep, toml_dep, dependency('nlohmann_json')],
  # This code runs once, so its size and compile time count for more than its speed.
  override_options: get_option('optimization') == '0' ? [] : ['optimization=s'],
)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: base_dep)
