// The memory that one variant's call has had filled.
#pragma once

#include <vector>

#include "ghumvee/process/thread.h"
#include "syscalls/codec/outputs.h"

namespace mvee {

struct Span {
  uint64_t address;
  uint64_t filled;
  uint64_t capacity;
};

// Hands each span to `take`, which may change the variant's memory meanwhile.
template <class Take>
void for_each_output(const Thread& thread, unsigned variant, int64_t result, Take&& take) {
  struct Sink {
    Take& take;
    void span(uint8_t /*argument*/, uint64_t address, uint64_t filled, uint64_t capacity) {
      take(Span{address, filled, capacity});
    }
  } sink{take};
  const Memory memory = thread.memory(variant);
  walk_outputs(thread.call(), thread.args(variant), result, memory, sink);
}

}  // namespace mvee
