// Properties of the whole table.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/ioctl.h>

#include <fstream>
#include <set>

#include "syscalls/abi/names.h"
#include "tests/unit/syscalls/wild_calls.h"

namespace mvee::syscalls::test {
namespace {

TEST(Table, EveryCallHasARow) {
  for (const NamedNumber& call : kCallNames) {
    const Call* row = find_call(call.number, {});
    ASSERT_NE(row, nullptr) << call.name;
    EXPECT_STREQ(row->name, call.name);
  }
}

TEST(Table, AgreesWithTheKernelsHeader) {
  std::ifstream header("/usr/include/x86_64-linux-gnu/asm/unistd_64.h");
  if (!header) GTEST_SKIP() << "the header is not where Debian puts it";
  size_t checked = 0;
  for (std::string token; header >> token;) {
    unsigned number = 0;
    if (!token.starts_with("__NR_") || !(header >> number)) continue;
    EXPECT_STREQ(call_name(number), &token[token.find_first_not_of('_', 5)]);
    ++checked;
  }
  EXPECT_GT(checked, 300);
}

TEST(Table, OtherNumbersHaveNone) {
  constexpr uint64_t kX32Write = 0x40000001;
  for (const uint64_t number : {uint64_t{400}, uint64_t{kNumberLimit}, kX32Write, UINT64_MAX}) {
    EXPECT_EQ(find_call(number, {}), nullptr);
    EXPECT_EQ(call_name(number), nullptr);
  }
}

TEST(Table, HandlesAtLeast320Calls) {
  std::set<uint16_t> handled;
  for (const Call& call : all_calls()) {
    if (call.runs_in != Runs::Nowhere) handled.insert(call.number);
  }
  EXPECT_GE(handled.size(), 320);
}

TEST(Table, NoRowIsHiddenByAnEarlierOne) {
  for (const Call& call : all_calls()) {
    bool reached = false;
    for (const uint64_t filler : {uint64_t{0}, UINT64_MAX}) {
      Arguments values;
      values.fill(filler);
      reached |= find_call(call.number, selecting(call, values)) == &call;
    }
    EXPECT_TRUE(reached) << title(call);
  }
}

TEST(Table, OnlyAnOpenThatChangesNothingIsRelaxed) {
  const auto row = [](uint64_t flags) { return find_call(nr::openat, {0, 0, flags}); };
  EXPECT_EQ(row(O_RDONLY | O_DIRECTORY | O_CLOEXEC)->relaxed_from.file, Level::Full);
  for (const int flags : {O_WRONLY, O_RDWR, O_TRUNC, O_CREAT, O_TMPFILE}) {
    EXPECT_EQ(row(flags)->relaxed_from.file, Level::Never) << flags;
    EXPECT_TRUE(row(flags)->effect) << flags;
    EXPECT_EQ(row(flags)->args[3].kind != Kind::Unused, flags == O_CREAT || flags == O_TMPFILE);
  }
}

TEST(Table, CallsThatSendSignalsAreNeverRelaxed) {
  for (const uint16_t number :
       {nr::kill, nr::tkill, nr::tgkill, nr::rt_sigqueueinfo, nr::rt_tgsigqueueinfo,
        nr::pidfd_send_signal, nr::alarm, nr::setitimer, nr::timer_settime}) {
    EXPECT_EQ(find_call(number, {})->relaxed_from.file, Level::Never) << call_name(number);
    EXPECT_TRUE(find_call(number, {})->effect) << call_name(number);
  }
}

TEST(Table, RequestsMoveWhatTheirNumbersSay) {
  const std::set<std::string> misnumbered = {"FS_IOC_GETFLAGS", "FS_IOC_SETFLAGS",
                                             "FS_IOC_GETVERSION", "FS_IOC_SETVERSION", "BLKBSZGET"};
  for (const Call& call : all_calls()) {
    const Argument& argument = call.args[2];
    if (call.number != nr::ioctl || argument.kind != Kind::Buffer) continue;
    const uint32_t direction = _IOC_DIR(call.when.value);
    if (direction == _IOC_NONE) continue;
    EXPECT_EQ((direction & _IOC_READ) != 0, argument.flow != Flow::In) << title(call);
    EXPECT_EQ((direction & _IOC_WRITE) != 0, argument.flow != Flow::Out) << title(call);
    EXPECT_EQ(argument.element.size,
              misnumbered.contains(call.command) ? sizeof(int) : _IOC_SIZE(call.when.value))
        << title(call);
  }
}

TEST(EveryRow, IgnoresUnusedRegistersAndTheUpperHalvesOfInts) {
  for_wild_calls([](Variant& variant, const Call& call, Arguments values, auto& random) {
    const Record original = record_of(variant, call, values);
    for (size_t i = 0; i < kMaxArguments; ++i) {
      const Kind kind = call.args[i].kind;
      if (kind == Kind::Unused) values[i] = random();
      if (kind >= Kind::Int && kind <= Kind::ClosedDescriptor && kind != Kind::Long)
        values[i] ^= random() << 32;
    }
    ASSERT_EQ(record_of(variant, call, values), original);
  });
}

TEST(EveryRow, NoticesAChangeInAnyArgument) {
  for_wild_calls([](Variant& variant, const Call& call, const Arguments& values, auto& random) {
    const Record original = record_of(variant, call, values);
    for (size_t i = 0; i < kMaxArguments; ++i) {
      const Kind kind = call.args[i].kind;
      if (kind == Kind::Unused) continue;
      Arguments changed = values;
      if (kind >= Kind::Pointer) {
        changed[i] = values[i] == 0 ? variant.base() : 0;
      } else {
        changed[i] ^= uint64_t{1} << random() % (kind == Kind::Long ? 64 : 32);
      }
      ASSERT_NE(record_of(variant, call, changed), original) << call.args[i].name;
    }
  });
}

TEST(EveryRow, KeepsItsRecordSmallWhateverTheArguments) {
  for_wild_calls([](Variant& variant, const Call& call, const Arguments& values, auto& /*random*/) {
    const Record record = record_of(variant, call, values);
    ASSERT_LE(record.size(), Variant::kSize / 2);
    for (const Item& item : record) ASSERT_TRUE(item.kind != 'b' || item.word <= abi::kTransferMax);
  });
}

TEST(EveryRow, FillsNoMoreThanItsCapacity) {
  for_wild_calls([](Variant& variant, const Call& call, const Arguments& values, auto& random) {
    SpanSink sink;
    walk_outputs(call, values, static_cast<int64_t>(random() % 100) - 20, variant, sink);
    for (const Span& span : sink.spans) ASSERT_LE(span.filled, span.capacity);
  });
}

}  // namespace
}  // namespace mvee::syscalls::test
