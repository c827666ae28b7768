guarded = executable(
  'guarded', 'guarded.c',
  c_args: ['-D_GNU_SOURCE', '-fPIE', '-mno-red-zone'], link_args: ['-pie', '-pthread'],
  include_directories: root_include,
)

test(
  'hardening',
  executable(
    'hardening_test', 'kernel_interface_test.cc', 'kernel_patch_test.cc', 'protection_keys_test.cc',
    dependencies: [harness_dep, json_dep],
    override_options: one_quick_unit,
  ),
  depends: guarded,
  suite: 'e2e',
  timeout: 600,
)
