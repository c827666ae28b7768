gtest_dep = [dependency('gtest', main: true), dependency('gmock')]

subdir('unit/syscalls')
subdir('unit/image')
subdir('unit/cli')
