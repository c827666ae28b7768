# Built for both instruction sets. scripts/arm64-tests runs the tests that need the two builds.
executable(
  'crossing', 'crossing.c',
  c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-g', '-Wno-unused-parameter'],
  include_directories: root_include,
  override_options: ['optimization=1'],
  pie: true,
)
