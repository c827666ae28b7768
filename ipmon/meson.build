if isa != 'x86_64'
  ipmon_dep = declare_dependency(
    link_with: static_library('ipmon', 'absent.S'),
    dependencies: replication_dep,
  )
  subdir_done()
endif

# IP-MON runs inside the program: it has no C library, and leaves the vector registers alone.
# r15 holds the kernel patch's token.
ipmon_elf = executable(
  'ipmon.elf', 'entry.S', 'agent.cc', 'copying.cc', 'deferring.cc', 'descriptors.cc',
  'dispatch.cc', 'file_mapping.cc', 'follower.cc',
  'leader.cc', 'rows.cc',
  include_directories: root_include,
  cpp_args: freestanding_args + [
    '-fno-exceptions', '-fno-rtti', '-mgeneral-regs-only', '-fno-asynchronous-unwind-tables',
    '-fvisibility=hidden', '-fPIE', '-Wframe-larger-than=4096', '-ffixed-r15',
  ],
  link_args: [
    '-nostdlib', '-static-pie', '-Wl,--build-id=none', '-Wl,-e,0',
    '-T', meson.current_source_dir() / 'image.ld',
  ],
  link_depends: 'image.ld',
  override_options: freestanding_options,
)
ipmon_image = custom_target(
  output: 'ipmon.bin', input: ipmon_elf,
  command: [find_program('objcopy'), '-O', 'binary', '-j', '.image', '@INPUT@', '@OUTPUT@'],
)
ipmon_object = custom_target(
  output: 'ipmon.o', input: ipmon_image,
  command: embed + ['-DBEGIN=mvee_ipmon_begin', '-DEND=mvee_ipmon_end'],
)
ipmon_dep = declare_dependency(
  link_with: static_library('ipmon', ipmon_object),
  dependencies: replication_dep,
)
