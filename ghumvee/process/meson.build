process_dep = declare_dependency(
  link_with: static_library(
    'process',
    'address_space.cc',
    'code_cache.cc',
    'fast_path.cc',
    'group.cc',
    'placement.cc',
    'record.cc',
    'run.cc',
    'shadows.cc',
    'signal_relay.cc',
    'signals.cc',
    'thread.cc',
    'trampoline_pages.cc',
    dependencies: [image_dep, policy_dep, tracee_dep],
  ),
  dependencies: [image_dep, policy_dep, tracee_dep],
)
