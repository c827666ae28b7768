// A message between a leader's monitor and a node, without the size that comes before it.
// Instrumented: ghumvee/remote/wire.cc
#include "ghumvee/remote/wire.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace mvee::remote;  // NOLINT(google-build-using-namespace)
  const auto encoded = [](std::string_view bytes) {
    Bytes frame;
    encode(decode(bytes), frame);
    return frame.substr(sizeof(uint32_t));
  };
  Bytes once;
  try {
    once = encoded({reinterpret_cast<const char*>(data), size});
  } catch (const Garbled&) {
    return 0;
  }
  mvee::fuzz::require(once.size() > kLargestMessage || encoded(once) == once,
                      "a message that has been taken means the same when it is sent on");
  return 0;
}
