translation_dep = declare_dependency(
  link_with: static_library(
    'translation', 'calls.cc', 'form.cc', 'replies.cc',
    dependencies: replication_dep,
  ),
  dependencies: replication_dep,
)
