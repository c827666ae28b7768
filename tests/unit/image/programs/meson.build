image_programs = []

foreach level : ['0', '2', 's']
  image_programs += executable(
    'temporary_names_O' + level, 'temporary_names.c',
    override_options: ['optimization=' + level, 'b_sanitize=none'],
  )
endforeach
image_programs += executable(
  'temporary_names_static', 'temporary_names.c',
  link_args: ['-static', '-s', '-Wl,--no-eh-frame-hdr'],
  override_options: ['b_sanitize=none'],
)
image_programs += executable(
  'temporary_names_no_tables', 'temporary_names.c',
  c_args: '-fno-asynchronous-unwind-tables',
  override_options: ['b_sanitize=none'],
)

foreach name, flags : {
  'dwarf5': ['-gdwarf-5'],
  'dwarf4': ['-gdwarf-4'],
  'debug_frame': ['-g', '-fno-asynchronous-unwind-tables'],
  'frame_pointers': ['-g0', '-fno-asynchronous-unwind-tables', '-fno-omit-frame-pointer'],
}
  image_programs += executable(
    'frames_' + name, 'frames.c',
    c_args: flags,
    dependencies: dependency('threads'),
    override_options: ['optimization=2', 'b_sanitize=none'],
  )
endforeach
image_programs += executable(
  'frames_static', 'frames.c',
  c_args: '-g',
  link_args: ['-static', '-Wl,--build-id=none'],
  override_options: ['optimization=2', 'b_sanitize=none'],
)
foreach version : ['4', '5']
  image_programs += executable(
    'shapes_dwarf' + version, 'shapes.cc',
    cpp_args: ['-gdwarf-' + version, '-ffunction-sections'],
    link_args: '-Wl,--gc-sections',
    override_options: ['optimization=2', 'b_sanitize=none'],
  )
endforeach

# The tests and the benchmark compile these themselves.
foreach source : ['ledger.rs', 'shapes.cc']
  image_programs += import('fs').copyfile(source)
endforeach
