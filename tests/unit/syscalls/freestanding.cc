// Instantiates the codec without a C library, so that the build fails if it outgrows IP-MON's
// stack.
#include "syscalls/codec/inputs.h"
#include "syscalls/codec/outputs.h"

namespace mvee::syscalls::test {

struct Opaque {
  bool read(uint64_t address, void* out, size_t size);
  int64_t string_length(uint64_t address, size_t limit);
  void value(uint8_t argument, uint64_t value);
  void address(uint8_t argument, uint64_t value);
  void cookie(uint8_t argument, uint64_t value);
  void bytes(uint8_t argument, uint64_t address, uint64_t length);
  void span(uint8_t argument, uint64_t address, uint64_t filled, uint64_t capacity);
  bool done();
};

uint64_t walk(const Call& call, const Arguments& values, int64_t result, Opaque& opaque) {
  walk_inputs(call, values, opaque, opaque);
  walk_outputs(call, values, result, opaque, opaque);
  return temporary_mask(call, values, opaque);
}

}  // namespace mvee::syscalls::test
