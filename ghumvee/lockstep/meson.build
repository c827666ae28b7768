lockstep_dep = declare_dependency(
  link_with: static_library(
    'lockstep',
    'arrival.cc',
    'ending.cc',
    'impossible_calls.cc',
    'launch.cc',
    'rendezvous.cc',
    'serve.cc',
    'spin.cc',
    'watchdog.cc',
    dependencies: [handlers_dep],
  ),
  dependencies: [handlers_dep],
)
