install_headers('include/mvee/implicit_input.h', subdir: 'mvee')

subdir('compiler')
