// A leader and a node, each with a peer on loopback that has the key but breaks the protocol.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>

#include "ghumvee/base/error.h"
#include "ghumvee/remote/endpoint.h"
#include "ghumvee/remote/link.h"
#include "tests/e2e/harness/process.h"

namespace mvee::remote {
namespace {

using testing::HasSubstr;

struct Misdeed {
  const char* name;
  void (*commit)(Link& link, int socket);
  const char* message;
};

void PrintTo(const Misdeed& misdeed, std::ostream* stream) { *stream << misdeed.name; }

const std::array<Misdeed, 4> kMisdeeds{{
    {"garbled",
     [](Link& link, int) {
       link.send_frames({"\3\0\0\0\xff\xff\xff", 7});
     },
     "a garbled message: it is not well-formed"},
    {"oversized", [](Link& link, int) { link.send_frames("\xff\xff\xff\x7f"); },
     "an oversized message"},
    {"misplaced", [](Link& link, int) { link.send(Hello{}); }, "a garbled message"},
    {"damaged",
     [](Link&, int socket) {
       const Bytes record = Bytes("\x17\3\3\0\x20", 5) + Bytes(0x20, 'x');
       send(socket, record.data(), record.size(), MSG_NOSIGNAL);
     },
     "garbled on the way"},
}};

class Peers : public testing::TestWithParam<Misdeed> {
 protected:
  Peers() {
    scratch_.write("key", std::string(64, 'k'), 0600);
    key_ = read_key(scratch_.path("key"));
  }

  // The test is the node.
  test::Outcome lead(const std::function<void(Descriptor)>& act) {
    const Descriptor listener = listen_on({"127.0.0.1", 0});
    test::Process leader(
        scratch_, {.command = {"touch", "effect"},
                   .mvee = test::Words{"--remote", own_name_of(listener), "--key-file", "key"}});
    pollfd caller{listener.get(), POLLIN};
    EXPECT_EQ(poll(&caller, 1, 60'000), 1);
    const Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    act(Descriptor(dup(socket.get())));
    test::Outcome outcome = leader.finish();
    EXPECT_EQ(outcome.status, kExitFailure) << outcome;
    EXPECT_FALSE(scratch_.has("effect"));
    return outcome;
  }

  // The test is the leader. Returns the node's next line.
  std::string host(const std::function<void(Descriptor)>& act) {
    const char* script = R"(exec "$0" node --listen 127.0.0.1:0 --key-file key 2>&1)";
    test::Process node(scratch_, {.command = {"sh", "-c", script, test::mvee_binary()}});
    const std::string greeting = node.read_line();
    act(connect_to(Endpoint::parse(greeting.substr(greeting.rfind(' ') + 1))));
    std::string line = node.read_line();
    kill(node.pid(), SIGTERM);
    EXPECT_EQ(node.finish().status, 0);
    return line;
  }

  test::Scratch scratch_;
  Bytes key_;
};

TEST_P(Peers, ALeaderEndsTheRun) {
  const test::Outcome outcome = lead([&](Descriptor socket) {
    const int number = socket.get();
    Link link(std::move(socket), key_, Tls::Role::Server);
    while (!std::holds_alternative<Mark>(link.receive().value_or(Mark{}))) {
    }
    GetParam().commit(link, number);
  });
  EXPECT_THAT(outcome.err, HasSubstr("lost variant 1 on the node"));
  EXPECT_THAT(outcome.err, HasSubstr(GetParam().message));
}

TEST_P(Peers, ANodeEndsTheSessionAndSaysWhy) {
  std::optional<Message> answer;
  const std::string line = host([&](Descriptor socket) {
    const int number = socket.get();
    Link link(std::move(socket), key_, Tls::Role::Client);
    link.send(remote::Setup{1, "full"});
    GetParam().commit(link, number);
    if (GetParam().name != std::string_view("damaged")) answer = link.receive();
  });
  EXPECT_THAT(line, HasSubstr(GetParam().message));
  if (GetParam().name == std::string_view("damaged")) return;  // TLS takes nothing more then
  EXPECT_THAT(std::get<Complaint>(answer.value_or(Complaint{})).text,
              HasSubstr(GetParam().message));
}

INSTANTIATE_TEST_SUITE_P(, Peers, testing::ValuesIn(kMisdeeds), testing::PrintToStringParamName());

using Versions = Peers;

TEST_F(Versions, MustBeTheSame) {
  const auto greet = [&](Tls::Role role) {
    return [this, role](Descriptor socket) {
      EXPECT_THROW(Link(std::move(socket), key_, role, 77), Failure);
    };
  };
  EXPECT_THAT(lead(greet(Tls::Role::Server)).err, HasSubstr("it speaks version 77"));
  EXPECT_THAT(host(greet(Tls::Role::Client)), HasSubstr("it speaks version 77"));
}

}  // namespace
}  // namespace mvee::remote
