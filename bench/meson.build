executable('call_loop', 'call_loop.c')
executable('bare_tracer', 'bare_tracer.c', c_args: '-D_GNU_SOURCE')
executable('hand_over', 'hand_over.c')
executable(
  'bench',
  'calls.cc', 'compute.cc', 'main.cc', 'memory.cc', 'servers.cc', 'timing.cc',
  cpp_args: [
    '-DMVEE_BUILD_DIRECTORY="@0@"'.format(meson.project_build_root()),
    '-DMVEE_SOURCE_DIRECTORY="@0@"'.format(meson.project_source_root()),
  ],
  include_directories: root_include,
  override_options: one_quick_unit,
)
