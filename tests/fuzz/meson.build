# The tests replay each target's seeds. scripts/fuzz builds the same sources with libFuzzer.
fuzz_replay = static_library(
  'replay', 'replay.cc',
  include_directories: root_include, override_options: ['optimization=0'],
)

foreach name, needed : {
  'bpf': replication_dep,
  'locations': image_dep,
  'log_records': debug_dep,
  'wire': remote_dep,
}
  test(
    'fuzz-' + name,
    executable(
      name, name + '.cc',
      cpp_args: '-DMVEE_BUILD_DIRECTORY="@0@"'.format(meson.project_build_root()),
      dependencies: needed,
      link_with: fuzz_replay,
      override_options: ['optimization=0'],
    ),
    args: meson.current_source_dir() / 'seeds' / name,
    depends: image_programs,
    suite: 'unit',
    timeout: 300,
  )
endforeach
