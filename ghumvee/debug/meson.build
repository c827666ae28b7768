json_dep = dependency('nlohmann_json')
debug_dep = declare_dependency(
  link_with: static_library(
    'debug',
    'reporter.cc',
    dependencies: [lockstep_dep, json_dep],
  ),
  dependencies: [lockstep_dep, json_dep],
)
