json_dep = dependency('nlohmann_json')
debug_dep = declare_dependency(
  link_with: static_library(
    'debug',
    'call_text.cc',
    'detach.cc',
    'differing_data.cc',
    'event_log.cc',
    'explain.cc',
    'history.cc',
    'inspect.cc',
    'json.cc',
    'message.cc',
    'probes.cc',
    'reporter.cc',
    'text.cc',
    'tolerance.cc',
    'variant_view.cc',
    'while_stopped.cc',
    dependencies: [lockstep_dep, json_dep],
  ),
  dependencies: [lockstep_dep, json_dep],
)
