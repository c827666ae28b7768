handlers_dep = declare_dependency(
  link_with: static_library(
    'handlers',
    'clone.cc',
    'dispatch.cc',
    'exec.cc',
    'exit.cc',
    'futex.cc',
    'load.cc',
    'memory.cc',
    'regular.cc',
    'shared_memory.cc',
    'signal_calls.cc',
    'special_files.cc',
    'task_state.cc',
    dependencies: [process_dep],
  ),
  dependencies: [process_dep],
)
