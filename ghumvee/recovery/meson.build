recovery_dep = declare_dependency(
  link_with: static_library(
    'recovery',
    'crew.cc',
    'descriptors.cc',
    'epoll_sets.cc',
    'keeper.cc',
    'ledger.cc',
    'location.cc',
    'mappings.cc',
    'pages.cc',
    'restarts.cc',
    'snapshot.cc',
    'supervisor.cc',
    'wakeups.cc',
    dependencies: [debug_dep],
  ),
  dependencies: [debug_dep],
)
