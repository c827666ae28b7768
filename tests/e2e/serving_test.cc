// What mvee does for servers, shown with small programs: deferred writes, workers that diverge,
// temporal relaxation, and what a service manager passes in.
#include <sys/un.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/configurations.h"
#include "tests/servers/connection.h"

namespace mvee::test {
namespace {

nlohmann::json calls_of(const Outcome& outcome) {
  return nlohmann::json::parse(outcome.report.text).at("calls");
}

using DeferredWrites = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(DeferredWrites, LookLikeOtherWrites) {
  const auto& [which, policy] = GetParam();
  const Outcome outcome =
      expect_as_native(scenario("serving", which, Route::FirstCalls, {"--policy", policy}));
  EXPECT_GT(calls_of(outcome).at("deferred"), 0);
}

INSTANTIATE_TEST_SUITE_P(, DeferredWrites,
                         testing::Combine(testing::Values("short_writes", "errors", "order",
                                                          "computation"),
                                          testing::Values("disclosure", "execution")),
                         ParameterName());

TEST(DeferredLeak, NeverLeaves) {
  const Invocation invocation = scenario("serving", "leak");
  EXPECT_EQ(run(natively(invocation)).out, "received 8\n");
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.out, "received 0\n");
  EXPECT_EQ(outcome.status, 122);
  EXPECT_GT(calls_of(outcome).at("deferred"), 0);
  ASSERT_EQ(outcome.report.divergences.size(), 1U) << outcome;
  EXPECT_FALSE(outcome.report.divergences[0].effect_performed);
}

TEST(MappedFile, StaysInProcessAndShowsLaterWrites) {
  const auto mmap =
      calls_of(expect_as_native(scenario("serving", "mapped_files"))).at("by_call").at("mmap");
  EXPECT_GT(mmap.at("in_process"), 10 * mmap.at("monitored").get<int>());
}

TEST(Worker, ThatDivergesSendsNothingAndTheOthersGoOn) {
  const Invocation invocation = scenario("serving", "workers");
  EXPECT_THAT(run(natively(invocation)).out, testing::HasSubstr("worker 0: 0x"));
  const Outcome outcome = run(invocation);
  EXPECT_EQ(outcome.status, 122);
  ASSERT_EQ(outcome.report.divergences.size(), 1U) << outcome;
  EXPECT_EQ(outcome.out, std::to_string(outcome.report.divergences[0].pids[0]) +
                             "\nstatus 9\nworker 1: (nil)\nstatus 0\n");
}

TEST(Worker, ThatDivergesEndsThoseWhoShareItsMemory) {
  const Outcome outcome = run(scenario("serving", "sharing_workers"));
  EXPECT_EQ(outcome.status, 122);
  ASSERT_EQ(outcome.report.divergences.size(), 1U) << outcome;
  EXPECT_EQ(outcome.out, std::to_string(outcome.report.divergences[0].pids[0]) + "\n");
}

double share_of_writes_in_process(const std::string& chance) {
  const Outcome outcome =
      run({.command = {"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=4000", "status=none"},
           .mvee = Words{"--ipmon", "nonsocket-ro", "--relax-temporal", chance}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  return calls_of(outcome).at("by_call").at("write").at("in_process").get<double>() / 4000;
}

TEST(TemporalRelaxation, LeavesThatShareOfAHabitToIpmon) {
  EXPECT_EQ(share_of_writes_in_process("0"), 0);
  EXPECT_NEAR(share_of_writes_in_process("0.5"), 0.5, 0.1);
  EXPECT_GT(share_of_writes_in_process("1"), 0.9);
}

TEST(TemporalRelaxation, DrawsAnewInEachRun) {
  const auto pattern = [] {
    const Scratch scratch;
    run(scratch,
        {.command = {"sh", "-c", "dd if=/dev/zero of=/dev/null bs=1 count=300 status=none"},
         .mvee = Words{"--ipmon", "base", "--relax-temporal", "0.5", "--log", "log"}});
    std::istringstream log(scratch.read("log"));
    std::string paths;
    for (std::string line; std::getline(log, line);) {
      if (line.find(" write(") != std::string::npos)
        paths += line.ends_with("[in-process]") ? 'i' : 'm';
    }
    return paths;
  };
  const std::string first = pattern();
  EXPECT_THAT(first,
              testing::AllOf(testing::StartsWith(std::string(15, 'm')), testing::HasSubstr("i")));
  EXPECT_NE(first, pattern());
}

TEST(TemporalRelaxation, StillStopsALeak) {
  const Outcome outcome = run(
      scenario("serving", "leak", Route::FirstCalls, {"--ipmon", "base", "--relax-temporal", "1"}));
  EXPECT_EQ(outcome.out, "received 0\n");
  EXPECT_EQ(outcome.status, 122);
}

// The shell stands in for systemd, which names the pid of the process that it starts.
TEST(ServiceManager, PassesItsSocketAndHearsOfReadiness) {
  const Scratch scratch;
  scratch.write("service.py", R"(
import os, socket
assert all(int(os.environ[name]) == os.getpid() for name in ("LISTEN_PID", "WATCHDOG_PID"))
listener = socket.socket(fileno=3)
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
listener.accept()[0].sendall(b"served\n")
)");
  const Descriptor notices(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  scratch.path("notify").copy(name.sun_path, sizeof name.sun_path - 1);
  ASSERT_EQ(bind(notices.get(), reinterpret_cast<sockaddr*>(&name), sizeof name), 0);
  for (const char* option : {"", "--daemon"}) {
    const uint16_t port = servers::free_port();
    const auto listen_on_first_descriptor = [address = servers::loopback(port)] {
      const int listener = dup2(socket(AF_INET, SOCK_STREAM, 0), 3);
      check(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
      check(listen(listener, 1), "listen");
    };
    Process service(
        scratch,
        {.command = {"sh", "-c",
                     "LISTEN_PID=$$ WATCHDOG_PID=$$ exec $0 $1 /usr/bin/python3 service.py",
                     mvee_binary(), option},
         .environment = {"LISTEN_FDS=1", "NOTIFY_SOCKET=" + scratch.path("notify")},
         .prepare = listen_on_first_descriptor});
    EXPECT_EQ(servers::Connection(port).receive_through("\n"), "served\n");
    std::string notice(7, 0);
    EXPECT_EQ(recv(notices.get(), notice.data(), notice.size(), MSG_DONTWAIT), 7);
    EXPECT_EQ(notice, "READY=1");
    EXPECT_EQ(service.finish().status, 0);
  }
}

}  // namespace
}  // namespace mvee::test
