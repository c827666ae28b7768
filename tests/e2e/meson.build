e2e_sources = [
  'daemon_test.cc', 'detection_test.cc', 'failures_test.cc', 'layouts_test.cc', 'limits_test.cc',
  'outside_signals_test.cc', 'real_programs_test.cc', 'scenarios_test.cc', 'terminal.cc',
  'wrapper_test.cc',
]
if isa == 'x86_64'
  e2e_sources += [
    'install_test.cc', 'levels_test.cc', 'servers_test.cc', 'serving_test.cc', 'terminal_test.cc',
    'threaded_programs_test.cc',
  ]
else
  e2e_sources += ['arm64_test.cc', 'debug_message_test.cc']
endif

e2e_test = executable(
  'e2e_test',
  e2e_sources,
  cpp_args: '-DMVEE_INSTALLED_PATH="@0@"'.format(get_option('prefix') / get_option('bindir') / 'mvee'),
  dependencies: [harness_dep, json_dep],
  override_options: one_quick_unit,
)

# Shards keep all cores at work. The harness gives each command its own deadline.
shards = 4
foreach shard : range(shards)
  test(
    'e2e-@0@'.format(shard), e2e_test,
    env: {'GTEST_TOTAL_SHARDS': shards.to_string(), 'GTEST_SHARD_INDEX': shard.to_string()},
    depends: test_programs,
    suite: 'e2e',
    timeout: 2400,
  )
endforeach

if isa != 'x86_64'
  subdir_done()
endif

debug_test = executable(
  'debug_test',
  'debug_attach_test.cc', 'debug_log_test.cc', 'debug_message_test.cc', 'debug_probes_test.cc',
  dependencies: [harness_dep, json_dep],
  override_options: one_quick_unit,
)
test('debugging', debug_test, depends: test_programs, suite: 'e2e', timeout: 1200)
