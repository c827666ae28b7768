# mvee is linked statically, and openssl_start.cc says why these symbols are replaced.
openssl_dep = declare_dependency(
  dependencies: dependency('openssl', static: true, version: '>=3.0'),
  link_args: '-Wl,--wrap=OPENSSL_cpuid_setup,--wrap=dlopen,--wrap=gethostbyname,--wrap=getaddrinfo',
)
meson.get_compiler('cpp').has_header('protozero/pbf_reader.hpp', required: true)

endpoint_lib = static_library('endpoint', 'endpoint.cc', dependencies: base_dep)

remote_dep = declare_dependency(
  link_with: static_library(
    'remote',
    'cluster.cc',
    'dialect.cc',
    'digest.cc',
    'foreign.cc',
    'inbox.cc',
    'leading.cc',
    'link.cc',
    'node.cc',
    'openssl_start.cc',
    'outlet.cc',
    'own_effects.cc',
    'programs.cc',
    'records.cc',
    'refusals.cc',
    'replay.cc',
    'rewinder.cc',
    'session.cc',
    'starts.cc',
    'store.cc',
    'tls.cc',
    'verdicts.cc',
    'wire.cc',
    link_with: endpoint_lib,
    dependencies: [recovery_dep, translation_dep, openssl_dep],
  ),
  dependencies: [recovery_dep, translation_dep, openssl_dep],
)
