// An exception that passes through a hooked function.
#include <cstdint>
#include <cstdio>

#include "syncagents/include/mvee/implicit_input.h"

extern "C" __attribute__((noinline)) uintptr_t address_or_throw(const int* value) {
  if (*value != 0) throw *value;
  return reinterpret_cast<uintptr_t>(value);
}

int main() {
  auto* volatile const function = address_or_throw;
  int value = 0;
  mvee_replicate(&value, sizeof value);
  std::printf("%lx\n", function(&value));
  try {
    value = 7;
    function(&value);
  } catch (int thrown) {
    return thrown == 7 ? 0 : 1;
  }
  return 1;
}
