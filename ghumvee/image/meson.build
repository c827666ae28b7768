image_compiler = meson.get_compiler('cpp')
image_libraries = [
  dependency('threads'),
  image_compiler.find_library('capstone', static: true),
  image_compiler.find_library('dwarf', static: true),
  image_compiler.find_library('elf', static: true),
  image_compiler.find_library('iberty', static: true),
  image_compiler.find_library('z', static: true),
]

image_sources = []
foreach name : ['frame_guesses', 'hooks', 'instruction', 'step', 'wrapping'] + (
  isa == 'x86_64' ? ['jemalloc_seed', 'random_instructions', 'stack_addresses'] : []
)
  image_sources += isa / name + '.cc'
endforeach

image_lib = static_library(
  'image',
  image_sources,
  'address_space.cc',
  'atomics.cc',
  'debug_files.cc',
  'debug_info.cc',
  'demangle.cc',
  'dwarf.cc',
  'elf_layout.cc',
  'encoding.cc',
  'expression.cc',
  'frame_rules.cc',
  'frame_table.cc',
  'go_functions.cc',
  'isolated.cc',
  'line_program.cc',
  'location.cc',
  'named_functions.cc',
  'object.cc',
  'rewriting.cc',
  'source_map.cc',
  'symbol_table.cc',
  'symbolizer.cc',
  'unwinder.cc',
  dependencies: [base_dep, image_libraries],
)

# Capstone's archive drags in every architecture. Their tables hold 75,000 pointers, which a
# position-independent mvee would spend 2 ms relocating at each start.
image_link_args = []
foreach unused : [
  isa == 'x86_64' ? 'AArch64' : 'X86',
  'ARM', 'EVM', 'M680X', 'M68K', 'Mips', 'PPC', 'Sparc', 'SystemZ', 'TMS320C64x', 'XCore',
]
  image_link_args += '-Wl,--defsym=@0@_global_init=0,--defsym=@0@_option=0'.format(unused)
endforeach

image_dep = declare_dependency(
  link_with: image_lib,
  link_args: image_link_args,
  dependencies: [base_dep, image_libraries],
)
