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
