install_headers('include/mvee/implicit_input.h', subdir: 'mvee')

compiler_drivers = {}
if isa == 'x86_64'
  subdir('compiler')
endif
