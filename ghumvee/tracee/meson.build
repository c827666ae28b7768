tracee_dep = declare_dependency(
  link_with: static_library(
    'tracee',
    isa / 'calls.cc',
    'kernel_patch.cc',
    'lending.cc',
    'memory.cc',
    'task.cc',
    'task_signals.cc',
    'time_stamps.cc',
    'timeouts.cc',
    'tracer.cc',
    dependencies: [base_dep, ipmon_dep, loader_dep],
  ),
  dependencies: [base_dep, ipmon_dep, loader_dep],
)
