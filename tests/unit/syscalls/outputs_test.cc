// Replication, against the real kernel: a leader makes the call, and a follower must end up with
// what it would have got by making the call itself.
#include <gtest/gtest.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/unit/syscalls/variant.h"

namespace mvee::syscalls::test {
namespace {

// Stores each span at once, which is the hardest order for the walk.
struct StoringSink {
  const std::vector<Span>& leaders;
  size_t next = 0;

  void span(uint8_t /*argument*/, uint64_t address, uint64_t /*filled*/, uint64_t capacity) {
    const Span& leader = leaders.at(next++);
    std::memcpy(reinterpret_cast<void*>(address), reinterpret_cast<const void*>(leader.address),
                std::min(leader.filled, capacity));
  }
};

class Replication : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends_), 0);
    const sa_family_t automatic_name = AF_UNIX;
    ASSERT_EQ(bind(ends_[0], reinterpret_cast<const sockaddr*>(&automatic_name), 2), 0);
  }
  void TearDown() override {
    close(ends_[0]);
    close(ends_[1]);
  }

  void send_text(std::string_view text) {
    ASSERT_EQ(write(ends_[0], text.data(), text.size()), text.size());
  }

  // `build` makes the same call in a variant. The follower goes last, so it leaves its pointers.
  template <class Build>
  int64_t replicate(uint16_t number, Build build) {
    const Arguments a = build(leader_);
    int64_t result = syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result < 0) result = -errno;
    const std::vector<Span> spans = spans_of(leader_, number, a, result);
    const Arguments own = build(follower_);
    StoringSink sink{spans};
    walk_outputs(*find_call(number, own), own, result, follower_, sink);
    EXPECT_EQ(sink.next, spans.size());
    return result;
  }

  static char* dots(Variant& v, size_t count) { return v.text(std::string(count, '.')); }

  Variant leader_{1};
  Variant follower_{2};
  int ends_[2] = {-1, -1};
};

TEST_F(Replication, ATruncatedDatagramStaysWithinItsBuffers) {
  send_text("0123456789");
  char* data = nullptr;
  char* name = nullptr;
  socklen_t* length = nullptr;
  EXPECT_EQ(10, replicate(nr::recvfrom, [&](Variant& v) {
              data = dots(v, 8);
              name = dots(v, 8);
              *(length = v.make<socklen_t>()) = 2;
              return v.registers(ends_[1], data, 4L, int{MSG_TRUNC}, name, length);
            }));
  EXPECT_STREQ(data, "0123....");
  EXPECT_EQ(std::string(name, 8), std::string("\1\0......", 8));
  EXPECT_EQ(*length, 8);
}

TEST_F(Replication, AMessageKeepsItsOwnPointers) {
  const int on = 1;
  ASSERT_EQ(setsockopt(ends_[1], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)), 0);
  send_text("abcde");
  msghdr* message = nullptr;
  msghdr before{};
  EXPECT_EQ(5, replicate(nr::recvmsg, [&](Variant& v) {
              auto* entries = v.make<iovec>(3);
              for (int i = 0; i < 3; ++i) entries[i] = {dots(v, 3), 3};
              before = {
                  v.make<sockaddr_un>(), sizeof(sockaddr_un), entries, 3, v.make<char>(99), 99, -1};
              *(message = v.make<msghdr>()) = before;
              return v.registers(ends_[1], message, 0);
            }));
  EXPECT_EQ(message->msg_name, before.msg_name);
  ASSERT_EQ(message->msg_iov, before.msg_iov);
  ASSERT_EQ(message->msg_control, before.msg_control);
  EXPECT_STREQ(static_cast<char*>(message->msg_iov[1].iov_base), "de.");
  EXPECT_STREQ(static_cast<char*>(message->msg_iov[2].iov_base), "...");
  EXPECT_EQ(message->msg_namelen, 8);
  EXPECT_EQ(message->msg_flags, 0);
  EXPECT_EQ(message->msg_controllen, CMSG_SPACE(sizeof(ucred)));
  EXPECT_EQ(reinterpret_cast<ucred*>(CMSG_DATA(CMSG_FIRSTHDR(message)))->pid, getpid());
}

TEST_F(Replication, SeveralMessagesDoNotDependOnTheFollowersStaleLengths) {
  send_text("abc");
  send_text("");
  mmsghdr* messages = nullptr;
  EXPECT_EQ(2, replicate(nr::recvmmsg, [&](Variant& v) {
              messages = v.make<mmsghdr>(3);
              for (int i = 0; i < 3; ++i) {
                auto* entries = v.make<iovec>(2);
                for (int j = 0; j < 2; ++j) entries[j] = {dots(v, 2), 2};
                messages[i].msg_hdr = {.msg_iov = entries, .msg_iovlen = 2};
              }
              return v.registers(ends_[1], messages, 3, 0, 0L);
            }));
  EXPECT_EQ(messages[0].msg_len, 3);
  EXPECT_STREQ(static_cast<char*>(messages[0].msg_hdr.msg_iov[1].iov_base), "c.");
  EXPECT_EQ(messages[1].msg_len, 0);
  EXPECT_STREQ(static_cast<char*>(messages[1].msg_hdr.msg_iov[0].iov_base), "..");
}

TEST_F(Replication, TheInterfaceListGoesToTheFollowersOwnBuffer) {
  ifconf* list = nullptr;
  ifreq* entries = nullptr;
  EXPECT_EQ(0, replicate(nr::ioctl, [&](Variant& v) {
              list = v.make<ifconf>();
              list->ifc_len = sizeof(ifreq) + 1;
              list->ifc_req = entries = v.make<ifreq>(2);
              return v.registers(ends_[0], SIOCGIFCONF, list);
            }));
  EXPECT_EQ(list->ifc_req, entries);
  if (list->ifc_len == 0) GTEST_SKIP() << "no interface has an IPv4 address";
  EXPECT_EQ(list->ifc_len, sizeof(ifreq));
  EXPECT_STREQ(entries->ifr_name, "lo");
}

TEST(Spans, AQueryForTheSizeFillsNothing) {
  Variant v(1);
  char* list = v.make<char>();
  EXPECT_EQ(spans_of(v, nr::flistxattr, v.registers(3, list, 0L), 40),
            (std::vector<Span>{{word(list), 0, 0}}));
  EXPECT_EQ(spans_of(v, nr::getgroups, v.registers(0, list), 5),
            (std::vector<Span>{{word(list), 0, 0}}));
}

TEST(Spans, AFailureFillsNothing) {
  Variant v(1);
  EXPECT_TRUE(spans_of(v, nr::read, v.registers(3, v.make<char>(9), 9L), -EAGAIN).empty());
  EXPECT_TRUE(spans_of(v, nr::wait4, v.registers(-1, v.make<int>(), 1, 0L), 0).empty());
}

TEST(Spans, RestartCodesCountAsInterruptions) {
  Variant v(1);
  const Arguments sleep = v.registers(v.make<timespec>(), v.make<timespec>());
  const Arguments poll = v.registers(v.make<pollfd>(2), 2, -1);
  for (const int64_t result : {-EINTR, -512, -513, -514, -516}) {
    EXPECT_EQ(spans_of(v, nr::nanosleep, sleep, result), (std::vector<Span>{{sleep[1], 16, 16}}));
    EXPECT_EQ(spans_of(v, nr::poll, poll, result), (std::vector<Span>{{poll[0], 16, 16}}));
  }
  EXPECT_TRUE(spans_of(v, nr::nanosleep, sleep, 0).empty());
  EXPECT_TRUE(spans_of(v, nr::poll, poll, -EINVAL).empty());
}

TEST(TemporaryMask, IsFoundInEachFormThatCallsUse) {
  Variant v(1);
  const auto mask_of = [&](uint16_t number, const Arguments& values) {
    return temporary_mask(*find_call(number, values), values, v);
  };
  const uint64_t mask = word(v.make<uint64_t>());
  auto* pair = v.make<abi::SignalMaskPair>();
  *pair = {mask, 8};
  EXPECT_EQ(mask_of(nr::rt_sigsuspend, v.registers(mask, 8L)), mask);
  EXPECT_EQ(mask_of(nr::ppoll, v.registers(0L, 0, 0L, mask, 8L)), mask);
  EXPECT_EQ(mask_of(nr::epoll_pwait, v.registers(3, 0L, 1, 0, mask, 8L)), mask);
  EXPECT_EQ(mask_of(nr::pselect6, v.registers(0, 0L, 0L, 0L, 0L, pair)), mask);
  EXPECT_EQ(mask_of(nr::pselect6, v.registers(0, 0L, 0L, 0L, 0L, v.end())), 0);
  EXPECT_EQ(mask_of(nr::ppoll, v.registers(0L, 0, 0L, mask, 128L)), 0);
  EXPECT_EQ(mask_of(nr::read, v.registers(0, mask, 8L)), 0);
}

}  // namespace
}  // namespace mvee::syscalls::test
