gtest_dep = [dependency('gtest', main: true), dependency('gmock')]

# GoogleTest's headers dominate both compiling and linting, so a target pays for them only once.
one_quick_unit = ['optimization=0', 'unity=on', 'unity_size=100']

subdir('programs')
subdir('e2e/harness')
subdir('e2e')
subdir('arm64')
subdir('calls')
subdir('unit/core')

# The rest needs IP-MON, or programs that the arm64 guest lacks.
if isa != 'x86_64'
  subdir_done()
endif

subdir('containment')
subdir('implicit_inputs')
subdir('hardening')
subdir('recovery')
subdir('remote')
subdir('syncagents')
subdir('scattered')
subdir('study')
subdir('desktop')
subdir('package')

subdir('unit/syscalls')
subdir('unit/image')
subdir('fuzz')
subdir('unit/properties')
subdir('unit/cli')
subdir('unit/translation')
