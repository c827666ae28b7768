# Small programs for the end-to-end tests. Each entry is a source and how it is linked.
programs = {
  'hold_static': ['hold', ['-static', '-no-pie']],
  'hold_static_pie': ['hold', ['-static-pie']],
  'hold_not_pie': ['hold', ['-no-pie']],
  'inputs_static': ['inputs', ['-static-pie']],
}
foreach name : [
  'awkward', 'blocked', 'confined', 'crowds', 'debuggee', 'generated_code', 'hold', 'inherited',
  'inputs', 'leaks', 'locks', 'loops', 'processes', 'serving', 'sharing', 'signals', 'threads',
  'timers', 'trusting', 'unmatched',
]
  programs += {name: [name, ['-pie']]}
endforeach

if isa == 'arm64'
  programs += {'arm64': ['arm64', ['-pie']]}
endif

test_programs = []
foreach name, recipe : programs
  test_programs += executable(
    name, recipe[0] + '.c',
    c_args: ['-D_GNU_SOURCE', '-U_FORTIFY_SOURCE', '-fPIE', '-g', '-Wno-unused-parameter'],
    link_args: recipe[1],
    include_directories: root_include,
    override_options: ['optimization=1'],
  )
endforeach
test_programs += executable(
  'runtimes', 'runtimes.cc',
  cpp_args: ['-fopenmp', '-fPIE', '-g', '-Wno-unused-parameter'],
  link_args: ['-fopenmp', '-pie'],
  include_directories: root_include,
  override_options: ['optimization=1'],
)

test_programs += shared_module('debuggee_plugin', 'debuggee_plugin.c', c_args: '-g')
