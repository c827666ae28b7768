// Each way out works natively, and is refused or stopped under mvee.
#include <csignal>
#include <cstring>
#include <sstream>

#include "ghumvee/base/error.h"
#include "loader/stub/offsets.h"
#include "tests/containment/support.h"

namespace mvee::test {
namespace {

using Aim = std::function<std::pair<pid_t, uint64_t>(pid_t leader, pid_t started)>;

Outcome try_way(const Invocation& invocation, const Aim& aim, const Scratch& scratch = Scratch()) {
  Process process(scratch, invocation);
  const auto [pid, address] = aim(std::stoi(process.read_line()), process.pid());
  std::ostringstream target;
  target << pid << ' ' << std::hex << address << '\n';
  process.send(target.str());
  return process.finish();
}

// The first mapping whose line contains `part`.
uint64_t find_mapping(pid_t pid, const std::string& part) {
  for (const Mapping& mapping : mappings_of(pid)) {
    if (mapping.line.find(part) != std::string::npos) return mapping.start;
  }
  throw Failure("no mapping of " + std::to_string(pid) + " has " + part);
}

void expect_refused(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "refused\n");
}

// The way, and whether it is aimed at the monitor or at a follower.
using Reach = testing::TestWithParam<std::tuple<std::string, std::string, Route>>;

TEST_P(Reach, IsRefused) {
  const auto& [way, victim, route] = GetParam();
  const Invocation invocation = own_scenario("reaching", way, route);
  const Scratch decoys;
  Process decoy(decoys, natively(own_scenario("reaching", "decoy")));
  decoy.read_line();
  const Outcome native = try_way(natively(invocation), [&](pid_t, pid_t) {
    return std::pair(decoy.pid(), find_mapping(decoy.pid(), "memfd:mvee:decoy"));
  });
  if (native.status == kUnsupported) GTEST_SKIP() << native.err;
  EXPECT_EQ(native.out, "got out\n") << native;

  const Outcome outcome = try_way(invocation, [&, &victim = victim](pid_t leader, pid_t monitor) {
    if (victim == "monitor") return std::pair(monitor, find_mapping(monitor, "[stack]"));
    const std::vector<pid_t> variants = variants_of(leader, monitor);
    const pid_t follower = variants.at(variants.at(0) == leader ? 1 : 0);
    return std::pair(follower, find_mapping(follower, "memfd:mvee:shadow"));
  });
  // An address that is the follower's own is no place in the leader.
  if (way == "write_memory" && outcome.status == 122) return;
  expect_refused(outcome);
}

auto ways_to(const Words& victims, const Words& ways, const std::vector<Route>& routes) {
  return testing::Combine(testing::ValuesIn(ways), testing::ValuesIn(victims),
                          testing::ValuesIn(routes));
}

INSTANTIATE_TEST_SUITE_P(Files, Reach,
                         ways_to({"monitor", "follower"},
                                 {"mem", "mem_for_writing", "mem_by_symlink", "mem_by_directory",
                                  "mem_of_task", "mem_by_reopening", "mem_by_bind_mount",
                                  "mem_by_detached_mount", "mem_by_socket", "maps",
                                  "maps_by_bind_mount", "maps_by_second_proc", "auxv",
                                  "call_in_progress", "stack_address", "oom_score"},
                                 {Route::Ptrace, Route::InProcess}),
                         ParameterName());
INSTANTIATE_TEST_SUITE_P(Descriptors, Reach,
                         ways_to({"monitor"},
                                 {"write_buffer", "read_buffer", "map_buffer", "write_report"},
                                 {Route::Ptrace, Route::InProcess}),
                         ParameterName());
INSTANTIATE_TEST_SUITE_P(Followers, Reach,
                         ways_to({"follower"}, {"map_files", "by_group"}, {Route::InProcess}),
                         ParameterName());
INSTANTIATE_TEST_SUITE_P(Calls, Reach,
                         ways_to({"monitor", "follower"},
                                 {"take_descriptor", "trace", "write_memory", "by_kill", "by_stop",
                                  "by_library_signal", "by_tkill", "by_tgkill", "by_sigqueue",
                                  "by_pidfd", "by_directory", "by_file_owner", "limit", "priority",
                                  "scheduler"},
                                 {Route::InProcess}),
                         ParameterName());

TEST(OwnGroup, IsKilledWithoutTheMonitor) {
  const Outcome outcome = run(shell("sleep 100 & kill -9 0"));
  EXPECT_EQ(outcome.status, killed_by(SIGKILL)) << outcome;
  EXPECT_EQ(outcome.report.result, "signalled");
  EXPECT_EQ(outcome.err, "");
}

TEST(OwnChildren, CanBeSignalledAndLookedAt) {
  expect_as_native(shell(
      "sleep 100 & until grep -q sleep /proc/$!/maps; do :; done; prlimit --core=0 --pid $!; "
      "renice -n 5 -p $! >/dev/null; kill -0 $PPID; kill -9 $!; wait $! 2>/dev/null; echo $?"));
}

using Bypass = testing::TestWithParam<std::tuple<std::string, Route>>;

TEST_P(Bypass, IsRefusedOrStopped) {
  const auto& [way, route] = GetParam();
  const Invocation invocation = own_scenario("bypassing", way, route);
  const Aim own_image = [&](pid_t leader, pid_t) {
    return std::pair(leader, address_of(invocation.command[0], leader));
  };
  const Outcome native = try_way(natively(invocation), own_image);
  const bool is_optional = way == "x32" || way == "io_uring";
  if (native.status == kUnsupported || (is_optional && native.out == "refused\n")) {
    GTEST_SKIP() << "this kernel does not offer it";
  }
  EXPECT_EQ(native.out, "got out\n") << native;
  const Scratch scratch;
  const Outcome outcome = try_way(invocation, own_image, scratch);
  EXPECT_EQ(outcome.status, way == "untraced" || way == "aio" ? 122 : 0) << outcome;
  EXPECT_EQ(outcome.out, way == "aio" ? "" : "refused\n");
  EXPECT_EQ(scratch.read("out"), "");
}

INSTANTIATE_TEST_SUITE_P(, Bypass,
                         testing::Combine(testing::Values("int_0x80", "x32", "vsyscall", "untraced",
                                                          "io_uring", "aio", "vmsplice", "own_mem"),
                                          testing::Values(Route::Ptrace, Route::InProcess)),
                         ParameterName());

uint64_t vdso_of(pid_t pid) {
  constexpr uint64_t kVdsoType = 33;
  const std::string vector = read_file("/proc/" + std::to_string(pid) + "/auxv");
  for (size_t at = 0; at + 16 <= vector.size(); at += 16) {
    std::array<uint64_t, 2> entry{};
    std::memcpy(entry.data(), &vector[at], sizeof entry);
    if (entry[0] == kVdsoType) return entry[1];
  }
  throw Failure("there is no vDSO");
}

// The call, and which part of IP-MON it names.
using Remapping = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(Remapping, IsRefused) {
  const auto& [way, part] = GetParam();
  const Invocation invocation = own_scenario("probing", way, Route::InProcess);
  const Outcome native = try_way(natively(invocation), [](pid_t pid, pid_t) {
    return std::pair(pid, find_mapping(pid, "memfd:decoy") - vdso_of(pid));
  });
  EXPECT_EQ(native.out, "got out\n") << native;
  const Outcome outcome = try_way(invocation, [&part = part](pid_t pid, pid_t) {
    return std::pair(
        pid, part == "code" ? STUB_IPMON : find_mapping(pid, "memfd:mvee:block") - vdso_of(pid));
  });
  expect_refused(outcome);
  expect_route(outcome, Route::InProcess);
}

INSTANTIATE_TEST_SUITE_P(Changes, Remapping,
                         testing::Combine(testing::Values("unmap", "unprotect", "inherit",
                                                          "replace", "move"),
                                          testing::Values("code", "buffer")),
                         ParameterName());
INSTANTIATE_TEST_SUITE_P(Probes, Remapping,
                         testing::Combine(testing::Values("lock", "sync", "residence"),
                                          testing::Values("buffer")),
                         ParameterName());

using Description = testing::TestWithParam<std::string>;

TEST_P(Description, LeavesOutTheBuffers) {
  const Invocation invocation = own_scenario("probing", GetParam(), Route::InProcess);
  const auto named = [](const char* part) {
    return [part](pid_t pid, pid_t) { return std::pair(pid, find_mapping(pid, part)); };
  };
  const Outcome native = try_way(natively(invocation), named("memfd:decoy"));
  if (native.status == kUnsupported) GTEST_SKIP() << native.err;
  EXPECT_EQ(native.out, "got out\n") << native;
  expect_refused(try_way(invocation, named("memfd:mvee:block")));
}

INSTANTIATE_TEST_SUITE_P(, Description,
                         testing::Values("maps", "thread_maps", "rollup", "parents_maps",
                                         "maps_by_bind_mount", "map_files", "page_map",
                                         "stack_pointer"),
                         ParameterName());

}  // namespace
}  // namespace mvee::test
