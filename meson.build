project(
  'mvee', 'c', 'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=c++20', 'c_std=gnu11', 'warning_level=2', 'werror=true',
    'optimization=2', 'debug=false', 'default_library=static',
  ],
)

# Rows and other aggregates name only the members that differ from the default.
add_project_arguments('-Wno-missing-field-initializers', language: ['c', 'cpp'])

# The name of the folders that hold what depends on the instruction set.
isa = {'x86_64': 'x86_64', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), '')
assert(isa != '', 'mvee runs only on x86-64 and arm64')

root_include = include_directories('.')
fmt_dep = dependency('fmt').partial_dependency(includes: true)

subdir('syncagents')
subdir('syscalls')
subdir('replication')
subdir('loader')
subdir('ipmon')
subdir('profiles')
subdir('ghumvee')
subdir('study')
subdir('man')

mvee_sources = files(
  'ghumvee/cli/clock.cc', 'ghumvee/cli/main.cc', 'ghumvee/cli/node.cc', 'ghumvee/cli/wrapper.cc',
)
mvee_linking = ['-static-pie']
if get_option('b_sanitize').contains('address')
  # ASan needs the dynamic loader. The C++ library stays inside, so that its clocks are wrapped.
  mvee_sources += files('ghumvee/cli/sanitized.cc')
  mvee_linking = ['-pie', '-static-libasan', '-static-libubsan', '-static-libstdc++', '-Wl,--wrap=swapcontext']
endif

mvee = executable(
  'mvee', mvee_sources,
  dependencies: [cli_dep, remote_dep],
  cpp_args: '-fPIE',
  link_args: [mvee_linking, '-Wl,-z,now,--gc-sections,--wrap=clock_gettime'],
  install: true,
)

compilers = {}
foreach name, recipe : compiler_drivers
  compilers += {name: executable(name, kwargs: recipe)}
endforeach

if get_option('tests')
  subdir('tests')
  if isa == 'x86_64'
    subdir('bench')
  endif
endif
