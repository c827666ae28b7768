// Every row's record on its way from the leader's IP-MON to a follower's, and to GHUMVEE.
#include "ghumvee/process/record.h"
#include "ipmon/checker.h"
#include "ipmon/recorder.h"
#include "tests/unit/syscalls/wild_calls.h"

namespace mvee::syscalls::test {
namespace {

Variant* program = nullptr;  // whose memory IP-MON's accessors reach

}  // namespace

extern "C" int64_t ipmon_copy(void* to, const void* from, uint64_t size) {
  return size == 0 || program->read(word(from), to, size) ? 0 : -1;
}

extern "C" int64_t ipmon_compare(const void* a, const void* b, uint64_t size) {
  return program->readable(word(b)) >= size && std::memcmp(a, b, size) == 0 ? 0 : -1;
}

extern "C" int64_t ipmon_string_length(const void* text, uint64_t limit) {
  return program->string_length(word(text), limit);
}

namespace {

using replication::Entry;

// Calls `check` for each call that IP-MON could record. It leaves those with a fault to GHUMVEE.
void for_recorded_calls(const auto& check) {
  const auto ring = std::make_unique<replication::Ring>();
  ipmon::ThreadBlock thread;
  thread.leader_map = thread.own_map = {32 * replication::kTiB, 32 * replication::kTiB};
  size_t recorded = 0;
  for_wild_calls([&](Variant& variant, const Call& call, const Arguments& values, auto& random) {
    program = &variant;
    Entry& entry = ring->at(0);
    ipmon::Recorder recorder(thread, entry, values);
    walk_inputs(call, values, variant, recorder);
    if (recorder.done()) return;
    entry.payload_size = recorder.size();
    ++recorded;
    check(entry, thread, call, values, random);
  });
  EXPECT_GT(recorded, 5 * all_calls().size());
}

TEST(Codec, GhumveeReadsBackWhatIpmonRecorded) {
  for_recorded_calls([](const Entry& entry, const auto& /*thread*/, const Call& call,
                        const Arguments& values, auto& /*random*/) {
    const auto read =
        mvee::Record::of_entry({entry.payload(), entry.payload() + entry.payload_size});
    ASSERT_EQ(read.arguments(), values);
    RecordSink sink{*program};
    for (const auto& [item, source] : read.pieces()) {
      using enum replication::Item::Kind;
      if (item.kind == Value) sink.value(item.argument, item.value);
      if (item.kind == Address) sink.address(item.argument, item.value);
      if (item.kind == Cookie) sink.cookie(item.argument, item.value);
      if (item.kind != Bytes) continue;
      std::vector<uint8_t> bytes(item.value);
      bytes.resize(read.read({item, source}, 0, bytes));
      sink.record.push_back({'b', item.argument, item.value, {bytes.begin(), bytes.end()}});
    }
    ASSERT_EQ(sink.record, record_of(*program, call, values));
  });
}

TEST(Codec, AFollowerAgreesWithTheRecordUntilOneBitOfItChanges) {
  for_recorded_calls([](Entry& entry, const ipmon::ThreadBlock& thread, const Call& call,
                        const Arguments& values, auto& random) {
    // The checker's shortcut has to be right only for the rows that IP-MON takes.
    if (!ipmon::has_arguments(call) && call.relaxed_from.file == Level::Never) return;
    ASSERT_TRUE(is_call_in(entry, thread, &call, values));
    const auto read =
        mvee::Record::of_entry({entry.payload(), entry.payload() + entry.payload_size});
    if (read.pieces().empty()) return;
    const auto& [item, source] = read.pieces()[random() % read.pieces().size()];
    const bool has_bytes = item.kind == replication::Item::Kind::Bytes && item.value != 0;
    const size_t at = has_bytes ? source + random() % item.value : source - 1 - random() % 8;
    entry.payload()[at] ^= 1 << random() % 8;
    ASSERT_FALSE(is_call_in(entry, thread, &call, values)) << "byte " << at;
  });
}

// Serves as the codec's memory and as both its sinks, and notes how far each of them reaches.
struct Reach {
  Variant& variant;
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;

  void note(uint64_t address, uint64_t size) {
    low = std::min(low, address);
    high = std::max(high, address + size);
  }
  bool read(uint64_t address, void* out, size_t size) {
    note(address, size);
    return variant.read(address, out, size);
  }
  int64_t string_length(uint64_t address, size_t limit) {
    note(address, limit);
    return variant.string_length(address, limit);
  }
  static void value(uint8_t /*argument*/, uint64_t /*word*/) {}
  static void address(uint8_t /*argument*/, uint64_t /*word*/) {}
  static void cookie(uint8_t /*argument*/, uint64_t /*word*/) {}
  static bool done() { return false; }
  void bytes(uint8_t /*argument*/, uint64_t start, uint64_t length) { note(start, length); }
  void span(uint8_t /*argument*/, uint64_t start, uint64_t /*filled*/, uint64_t capacity) {
    note(start, capacity);
  }
};

// What the row and the registers allow, worked out without the codec. Other kinds hold pointers or
// lengths of their own; bad_input_test.cc covers those.
std::optional<uint64_t> stated_size(const Call& call, const Argument& argument,
                                    const Arguments& values) {
  const uint64_t stated = values[argument.count_argument];
  const bool is_long = call.args[argument.count_argument].kind == Kind::Long;
  const uint64_t count = std::min(is_long ? stated : stated & UINT32_MAX, abi::kTransferMax);
  if (argument.kind == Kind::String) return abi::kPathMax;
  if (argument.kind == Kind::SocketAddress || argument.kind == Kind::SignalMask) return count;
  const Shape shape = argument.element.shape;
  if (argument.kind != Kind::Buffer || (shape != Shape::Plain && shape != Shape::PollEntry)) {
    return std::nullopt;
  }
  if (argument.count == Count::One) return argument.prefix + argument.element.size;
  if (argument.count == Count::Argument) return argument.prefix + count * argument.element.size;
  if (argument.count == Count::Bits) return (count + 63) / 64 * 8;
  return std::nullopt;
}

TEST(Codec, NeverReachesPastTheBoundsOfARow) {
  size_t reached = 0;
  for_wild_calls([&](Variant& variant, const Call& call, const Arguments& wild, auto& random) {
    for (size_t index = 0; index < kMaxArguments; ++index) {
      const std::optional<uint64_t> size = stated_size(call, call.args[index], wild);
      if (!size) continue;
      Arguments values = wild;
      for (size_t other = 0; other < kMaxArguments; ++other) {
        if (is_followed(call.args[other].kind)) values[other] = 0;
      }
      values[index] = variant.base() + random() % Variant::kSize;
      Reach reach{variant};
      walk_inputs(call, values, reach, reach);
      walk_outputs(call, values, static_cast<int64_t>(random() % 5000) - 20, reach, reach);
      if (reach.high == 0) continue;
      ++reached;
      ASSERT_GE(reach.low, values[index]) << call.args[index].name;
      ASSERT_LE(reach.high - values[index], *size) << call.args[index].name;
    }
  });
  EXPECT_GT(reached, 3000U);
}

}  // namespace
}  // namespace mvee::syscalls::test
