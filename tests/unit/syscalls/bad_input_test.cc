// Bad pointers and absurd lengths: the record holds what the kernel could consume, and no more.
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "tests/unit/syscalls/variant.h"

namespace mvee::syscalls::test {
namespace {

// How many bytes of memory the record asks the sink to read.
uint64_t bytes_in(const Record& record) {
  uint64_t total = 0;
  for (const Item& item : record) total += item.kind == 'b' ? item.word : 0;
  return total;
}

TEST(BadInput, ACountThatTheKernelRejectsIsNotFollowed) {
  Variant v(1);
  char* data = v.make<char>(64);
  const std::pair<uint16_t, Arguments> calls[] = {
      {nr::write, v.registers(1, data, -1L)},
      {nr::writev, v.registers(1, data, 1025)},
      {nr::bind, v.registers(3, data, 129)},
      {nr::bind, v.registers(3, data, -1)},
      {nr::poll, v.registers(data, -1, 0)},
      {nr::select, v.registers(-1, data, data, data, 0L)},
      {nr::fsetxattr, v.registers(3, 0L, data, 65537L, 0)},
      {nr::setsockopt, v.registers(3, SOL_SOCKET, SO_REUSEADDR, data, -1)},
      {nr::setgroups, v.registers(65537, data)},
      {nr::sethostname, v.registers(data, 65)},
      {nr::rt_sigsuspend, v.registers(data, 128L)},
      {nr::set_mempolicy, v.registers(0, data, 0L)},
  };
  for (const auto& [number, values] : calls) {
    EXPECT_EQ(bytes_in(record_of(v, number, values)), 0) << number;
    EXPECT_EQ(v.reads, 0) << number;
  }
}

TEST(BadInput, ACountThatTheKernelCutsDownIsFollowed) {
  Variant v(1);
  char* data = v.make<char>(64);
  EXPECT_EQ(bytes_in(record_of(v, nr::sendto, v.registers(3, data, -1L, 0, 0L, 0))),
            abi::kTransferMax);
  EXPECT_EQ(bytes_in(record_of(v, nr::write, v.registers(3, data, 1L << 40))), abi::kTransferMax);
}

TEST(BadInput, AWriteThatThisKernelRejectsIsNotFollowed) {
  struct WithStrictKernel : Variant {
    using Variant::Variant;
    static bool rejects_write_of(uint64_t count) { return count >= uint64_t{1} << 47; }
  } v(1);
  for (const int bit : {46, 47}) {
    const Arguments values = v.registers(3, v.make<char>(), 1L << bit);
    RecordSink sink{v};
    walk_inputs(*find_call(nr::write, values), values, v, sink);
    EXPECT_EQ(bytes_in(sink.record), bit == 46 ? abi::kTransferMax : 0);
  }
}

TEST(BadInput, OneNegativeLengthRejectsTheWholeVector) {
  Variant v(1);
  auto* entries = v.make<iovec>(100);
  for (int i = 0; i < 100; ++i) entries[i] = {entries, i < 99 ? 4 : SIZE_MAX};
  const Record record = record_of(v, nr::writev, v.registers(1, entries, 100));
  EXPECT_EQ(bytes_in(record), 0);
  EXPECT_EQ(record.back().word, kRejectedMarker);
}

TEST(BadInput, AnArrayCountsUpToItsFault) {
  Variant v(1);
  auto* entries = v.make_before_fault<pollfd>(70);
  const Record record = record_of(v, nr::poll, v.registers(entries, 1000, 0));
  ASSERT_EQ(record.size(), 3 + 70 + 1);
  EXPECT_EQ(static_cast<int>(record[3 + 69].word), entries[69].fd);
  EXPECT_EQ(record.back().word, kFaultMarker);
}

TEST(BadInput, MessagesBeforeAFaultAreSentAndSoCompared) {
  Variant v(1);
  auto* entry = v.make<iovec>();
  *entry = {v.text("secret"), 6};
  auto* message = v.make_before_fault<mmsghdr>();
  *message = {.msg_hdr = {.msg_iov = entry, .msg_iovlen = 1}};
  const Record record = record_of(v, nr::sendmmsg, v.registers(3, message, 2, 0));
  EXPECT_EQ(record[record.size() - 2].bytes, "secret");
  EXPECT_EQ(record.back().word, kFaultMarker);
}

TEST(BadInput, AListThatEndsJustBeforeAFaultIsWhole) {
  Variant v(1);
  auto* words = v.make_before_fault<char*>(2);
  words[0] = v.text("only");
  words[1] = nullptr;
  EXPECT_EQ(record_of(v, nr::execve, v.registers(0L, words, 0L)).back().bytes, "only");
}

TEST(BadInput, AStringThatRunsIntoAFaultIsMarked) {
  Variant v(1);
  char* name = v.make_before_fault<char>(3);
  v.set_bytes(name, "abc");
  EXPECT_EQ(record_of(v, nr::unlink, v.registers(name)).back().word, kFaultMarker);
}

TEST(BadInput, AControlMessageOfNoLengthEndsTheWalk) {
  Variant v(1);
  auto* control = v.make<cmsghdr>();
  control->cmsg_len = 0;
  auto* message = v.make<msghdr>();
  *message = {.msg_control = control, .msg_controllen = 1 << 30};
  EXPECT_EQ(record_of(v, nr::sendmsg, v.registers(3, message, 0)).back().word, kRejectedMarker);
}

TEST(BadInput, SelectStopsAtTheEndOfTheDescriptorTable) {
  struct WithTable : Variant {
    using Variant::Variant;
    static uint64_t descriptor_table_size() { return 256; }
  } v(1);
  const Arguments values = v.registers(1 << 20, v.make<fd_set>(), 0L, 0L, 0L);
  RecordSink inputs{v};
  walk_inputs(*find_call(nr::select, values), values, v, inputs);
  EXPECT_EQ(bytes_in(inputs.record), 256 / 8);
  SpanSink outputs;
  walk_outputs(*find_call(nr::select, values), values, 1, v, outputs);
  EXPECT_EQ(outputs.spans.at(0).capacity, 256 / 8);
}

TEST(Walk, ReadsArraysInBatches) {
  Variant v(1);
  record_of(v, nr::poll, v.registers(v.make<pollfd>(1024), 1024, 0));
  EXPECT_EQ(v.reads, 1024 * sizeof(pollfd) / codec::kBatchSize);
}

TEST(Walk, EndsWhenTheSinkIsDone) {
  Variant v(1);
  const Arguments values = v.registers(v.make<pollfd>(1024), 1024, 0);
  RecordSink sink{.variant = v, .limit = 5};
  walk_inputs(*find_call(nr::poll, values), values, v, sink);
  EXPECT_EQ(sink.record.size(), 5);
}

}  // namespace
}  // namespace mvee::syscalls::test
