# A folder may use only the folders above it.
subdir('base')
subdir('image')
subdir('cli')
