image_compiler = meson.get_compiler('cpp')
image_libraries = [
  dependency('threads'),
  image_compiler.find_library('capstone', static: true),
  image_compiler.find_library('elf', static: true),
  image_compiler.find_library('z', static: true),
]

image_lib = static_library(
  'image',
  'elf_layout.cc',
  'encoding.cc',
  'frame_table.cc',
  'go_functions.cc',
  'hooks.cc',
  'instruction.cc',
  'object.cc',
  'rewriting.cc',
  'stack_addresses.cc',
  'symbol_table.cc',
  dependencies: [base_dep, image_libraries],
)
image_dep = declare_dependency(link_with: image_lib, dependencies: [base_dep, image_libraries])
