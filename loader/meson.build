# For code that runs inside a variant, whatever the user's build options are.
freestanding_args = ['-fno-stack-protector', '-fcf-protection=none', '-U_FORTIFY_SOURCE']
freestanding_options = ['optimization=2', 'b_sanitize=none', 'b_coverage=false', 'b_lto=false']
cc = meson.get_compiler('c').cmd_array()
embed = cc + ['-c', files('embed.S'), '-DFILE="@INPUT@"', '-o', '@OUTPUT@']

stub_image = custom_target(
  output: 'vdso.so', input: ['stub' / isa / 'vdso.S', 'stub/vdso.ld', 'stub' / isa / 'version.map'],
  depend_files: ['stub' / isa / 'offsets.h', '../syncagents/include/mvee/implicit_input.h'],
  command: cc + [
    '-shared', '-nostdlib', '-s', '-I', meson.project_source_root(), '@INPUT0@', '-T', '@INPUT1@',
    '-Wl,--version-script', '@INPUT2@',
    '-Wl,-soname=linux-vdso.so.1,--hash-style=both,--eh-frame-hdr,--build-id=none', '-o', '@OUTPUT@',
  ],
)
stub_object = custom_target(
  output: 'stub.o', input: stub_image,
  command: embed + ['-DBEGIN=mvee_stub_begin', '-DEND=mvee_stub_end'],
)
heap_image = executable(
  'heap.elf', 'heap/entry.cc',
  include_directories: root_include,
  cpp_args: freestanding_args + [
    '-fno-exceptions', '-fno-rtti', '-fno-builtin', '-fasynchronous-unwind-tables',
    '-fvisibility=hidden', '-fPIE',
  ],
  link_args: [
    '-nostdlib', '-static-pie', '-Wl,--build-id=none,--eh-frame-hdr,--strip-debug,-e,0',
    '-T', meson.current_source_dir() / 'heap/heap.ld',
  ],
  link_depends: 'heap/heap.ld',
  override_options: freestanding_options,
)
heap_object = custom_target(
  output: 'heap.o', input: heap_image,
  command: embed + ['-DBEGIN=mvee_heap_begin', '-DEND=mvee_heap_end'],
)
loader_dep = declare_dependency(
  link_with: static_library(
    'loader', 'plan/cells.cc', 'plan/slices.cc', 'plan/stack.cc', stub_object, heap_object,
    dependencies: replication_dep,
  ),
  dependencies: replication_dep,
)
