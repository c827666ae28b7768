#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <thread>

#include "ghumvee/process/record.h"
#include "replication/staging.h"
#include "replication/token.h"
#include "syscalls/table/all.h"
#include "syscalls/table/lookup.h"

namespace mvee {
namespace {

using replication::kNobody;
using replication::Seat;

TEST(Token, ServesWaitersInTurn) {
  replication::Token token;
  token.announce(700);
  ASSERT_TRUE(token.request(63));
  for (const Seat seat : {700, 5, 64}) EXPECT_FALSE(token.request(seat));
  EXPECT_EQ(token.release(63), 64U);
  EXPECT_FALSE(token.request(63));
  EXPECT_EQ(token.release(64), 700U);
  EXPECT_EQ(token.release(700), 5U);
  EXPECT_EQ(token.release(5), 63U);
  EXPECT_EQ(token.release(63), kNobody);
}

TEST(Token, ShowsEveryWaiterButNotItsOwner) {
  replication::Token token;
  ASSERT_TRUE(token.request(1));
  for (const Seat seat : {0U, 63U, 64U, replication::kMaxSeats - 1}) token.request(seat);
  std::vector<Seat> seen;
  EXPECT_FALSE(token.has_waiter([&](Seat seat) {
    seen.push_back(seat);
    return false;
  }));
  EXPECT_EQ(seen, (std::vector<Seat>{0, 63, 64, replication::kMaxSeats - 1}));
  EXPECT_TRUE(token.has_waiter([](Seat seat) { return seat == 64; }));
}

TEST(Token, HasOneOwnerAndLosesNoWaiter) {
  constexpr int kRounds = 2000;
  replication::Token token;
  token.announce(200);
  int count = 0;
  std::vector<std::jthread> threads;
  for (const Seat seat : {0, 1, 200}) {
    threads.emplace_back([&, seat] {
      for (int round = 0; round < kRounds; ++round) {
        token.request(seat);
        while (token.owner() != seat) std::this_thread::yield();
        ++count;
        token.release(seat);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, 3 * kRounds);
}

TEST(Record, StaysWithinAHostileEntry) {
  std::mt19937_64 random(8);
  for (int round = 0; round < 2000; ++round) {
    std::vector<uint8_t> payload(random() % 300);
    for (uint8_t& byte : payload) byte = random() % 8 == 0 ? random() % 6 : 0;
    const Record record = Record::of_entry(payload);
    for (const Piece& piece : record.pieces()) {
      std::array<uint8_t, 512> bytes;
      EXPECT_LE(piece.source + record.read(piece, 0, bytes), payload.size());
    }
  }
}

TEST(Staging, CoversEveryOutputOfACallThatMayBlock) {
  for (const syscalls::Call& call : syscalls::kCalls) {
    for (const syscalls::Argument& argument : call.args) {
      if (!call.may_block || argument.flow == syscalls::Flow::In) continue;
      EXPECT_TRUE(replication::Staging<Memory>::concerns(argument))
          << call.name << ": " << argument.name;
    }
  }
}

TEST(Staging, ScattersInputOnlyWhenEmptied) {
  std::vector<uint8_t> area(replication::kStagingSize);
  std::array<char, 3> first{};
  std::array<char, 8> second{};
  const std::array<iovec, 2> vectors{
      {{first.data(), first.size()}, {second.data(), second.size()}}};
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  ASSERT_EQ(write(writer.get(), "hello", 5), 5);

  const syscalls::Arguments args{static_cast<uint64_t>(reader.get()),
                                 reinterpret_cast<uint64_t>(vectors.data()), 2};
  const Memory memory(getpid());
  replication::Staging staging(*syscalls::find_call(SYS_readv, args), args,
                               reinterpret_cast<uint64_t>(area.data()), memory);
  const syscalls::Arguments& staged = staging.fill();
  const int64_t result = syscall(SYS_readv, staged[0], staged[1], staged[2]);
  EXPECT_EQ(first[0], 0);
  EXPECT_EQ(staging.empty(result), 5);
  EXPECT_EQ(std::string(first.begin(), first.end()) + second.data(), "hello");
}

}  // namespace
}  // namespace mvee
