// Linked into mvee only under -Db_sanitize=address: what that sanitizer has to know of the monitor.
#include <dlfcn.h>
#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): others' names

// Giving memory back would read the clock by `rdtsc`, which the monitor forbids itself, and the
// variants would inherit a limit on core files. No test expects that exit status.
extern "C" const char* __asan_default_options() {
  return "allocator_release_to_os_interval_ms=-1:disable_coredump=0:detect_leaks=0:exitcode=111";
}

extern "C" const char* __ubsan_default_options() {
  return "halt_on_error=1:print_stacktrace=1:exitcode=111";
}

namespace {

// Returns the stack that the sanitizer knew of before.
[[gnu::no_sanitize_address]] stack_t announce(const stack_t& stack) {
  const void* bottom = nullptr;
  size_t size = 0;
  __sanitizer_start_switch_fiber(nullptr, stack.ss_sp, stack.ss_size);
  __sanitizer_finish_switch_fiber(nullptr, &bottom, &size);
  return {.ss_sp = const_cast<void*>(bottom), .ss_size = size};
}

}  // namespace

// An exception on a fiber must clear the red zones of that fiber's stack. The sanitizer's own
// swapcontext would instead clear them all at each switch, and print a warning.
extern "C" int __wrap_swapcontext(ucontext_t* from, const ucontext_t* to) {
  static const auto kSwap =
      reinterpret_cast<decltype(&swapcontext)>(dlsym(RTLD_NEXT, "swapcontext"));
  const stack_t own = announce(to->uc_stack);
  const int result = kSwap(from, to);
  announce(own);
  return result;
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
