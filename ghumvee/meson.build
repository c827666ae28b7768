# A folder may use only the folders above it.
subdir('base')
subdir('tracee')
subdir('image')
image_dep = declare_dependency(
  link_with: static_library('jemalloc_seed', 'image/jemalloc_seed.cc', dependencies: image_dep),
  dependencies: image_dep,
)
subdir('policy')
subdir('process')
subdir('handlers')
subdir('lockstep')
subdir('debug')
subdir('cli')
