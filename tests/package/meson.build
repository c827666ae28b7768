test(
  'installed', find_program('staged.sh'),
  args: [meson.project_build_root(), get_option('prefix')],
  suite: 'e2e',
  timeout: 600,
)
