// OpenSSL is linked in, but a run without nodes must not pay for it, and a static program has no
// use for what it would take from other libraries. meson.build has the linker send it here.
#include <netdb.h>
#include <openssl/ssl.h>

#include "ghumvee/base/error.h"
#include "ghumvee/remote/digest.h"

namespace {

bool is_started = false;  // set before there is a second thread

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
extern "C" {

void __real_OPENSSL_cpuid_setup();

// It runs before main, and asking a virtual processor what it can do is slow.
void __wrap_OPENSSL_cpuid_setup() {
  if (is_started) __real_OPENSSL_cpuid_setup();
}

void* __wrap_dlopen(const char* /*name*/, int /*flags*/) { return nullptr; }
hostent* __wrap_gethostbyname(const char* /*name*/) { return nullptr; }
int __wrap_getaddrinfo(const char* /*name*/, const char* /*service*/, const addrinfo* /*hints*/,
                       addrinfo** /*result*/) {
  return EAI_FAIL;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace mvee::remote {

void start_openssl() {
  is_started = true;
  if (OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr) != 1) {
    throw Failure("cannot initialise OpenSSL");
  }
}

}  // namespace mvee::remote
