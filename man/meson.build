# The options in mvee(1) and in the completion script come from the option table.
scdoc = find_program('scdoc', required: false, native: true)
if not scdoc.found() or not meson.can_run_host_binaries()
  message('The manual pages and bash completion are left out: they need scdoc and a native build')
  subdir_done()
endif

describe_options = executable(
  'describe-options', 'describe_options.cc',
  dependencies: cli_dep,
  override_options: ['optimization=0'],
)
filter = {'feed': true, 'capture': true}

custom_target(
  input: 'completion.sh', output: 'mvee', command: describe_options, kwargs: filter,
  install: true, install_dir: get_option('datadir') / 'bash-completion/completions',
)

foreach name, source : {
  'mvee.1': custom_target(
    input: 'mvee.1.scd', output: 'filled.scd', command: describe_options, kwargs: filter,
  ),
  'mvee-cc.1': 'mvee-cc.1.scd',
  'mvee-c++.1': 'mvee-cc.1.scd',
  'mvee-study.1': 'mvee-study.1.scd',
}
  custom_target(
    input: source, output: name, command: scdoc, kwargs: filter,
    install: true, install_dir: get_option('mandir') / 'man1',
  )
endforeach
