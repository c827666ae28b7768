# A plugin fits only the GCC whose headers it was built with, so the drivers run that one.
driven_compilers = {}
foreach name, language : {'mvee-cc': 'c', 'mvee-c++': 'cpp'}
  foreach word : meson.get_compiler(language).cmd_array()
    if not word.startswith('-')
      driven_compilers += {name: find_program(word).full_path()}
    endif
  endforeach
endforeach

plugin_headers = run_command(
  driven_compilers['mvee-c++'], '-print-file-name=plugin', check: false,
).stdout().strip() / 'include'

# By name, what the top-level meson.build needs to put each driver beside mvee.
compiler_drivers = {}
if not import('fs').exists(plugin_headers / 'gcc-plugin.h')
  warning('mvee-cc is left out: it needs GCC and its plugin headers (gcc-12-plugin-dev in Debian 12)')
  subdir_done()
endif

plugin_folder = get_option('libdir') / 'mvee'
order_plugin = shared_module(
  'order', 'order.cc', 'padding.cc',
  name_prefix: '',
  cpp_args: ['-fno-rtti', '-isystem', plugin_headers],
  include_directories: root_include,
  install: true,
  install_dir: plugin_folder,
)

bindir_to_plugins = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / plugin_folder,
  check: true,
).stdout().strip()

foreach name, compiler : driven_compilers
  compiler_drivers += {
    name: {
      'sources': files('driver.cc'),
      'cpp_args': [
        '-DMVEE_COMPILER="@0@"'.format(compiler),
        '-DMVEE_PLUGIN_BUILT="syncagents/compiler/order.so"',
        '-DMVEE_PLUGIN_INSTALLED="@0@/order.so"'.format(bindir_to_plugins),
      ],
      'include_directories': root_include,
      'link_depends': order_plugin,
      'install': true,
    },
  }
endforeach
