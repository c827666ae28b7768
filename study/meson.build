# mvee looks for the study beside itself: here through a link, and in ../share once installed.
run_command('ln', '-sfn', meson.current_source_dir(), meson.current_build_dir() / 'source', check: true)

study_home = get_option('bindir') / '..' / 'share' / 'mvee'
install_subdir(
  meson.current_source_dir(),
  install_dir: study_home,
  exclude_files: 'meson.build',
  exclude_directories: '__pycache__',
)
install_data('../tests/servers/start.sh', install_dir: study_home / 'study' / 'suites')
