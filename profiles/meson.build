# The binary carries them; the installed copies are for users to read and start from.
firefox_profile = custom_target(
  output: 'firefox.o', input: 'firefox.toml',
  command: embed + ['-DBEGIN=mvee_firefox_profile_begin', '-DEND=mvee_firefox_profile_end'],
)
install_data('firefox.toml', install_dir: get_option('datadir') / 'mvee/profiles')
