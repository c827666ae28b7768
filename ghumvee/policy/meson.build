policy_dep = declare_dependency(
  link_with: static_library(
    'policy',
    'filter.cc',
    'registration.cc',
    dependencies: [base_dep, ipmon_dep, loader_dep, syscalls_dep],
  ),
  dependencies: [base_dep, ipmon_dep, loader_dep, syscalls_dep],
)
