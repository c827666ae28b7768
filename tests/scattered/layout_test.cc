// --layout scattered: correct programs run as natively, and errors get a message that names them.
// bench/detection.py measures how often they are stopped.
#include <csignal>
#include <filesystem>

#include "tests/e2e/workload.h"
#include "tests/scattered/support.h"
#include "tests/servers/connection.h"

namespace mvee::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using ScatteredScenario = testing::TestWithParam<std::string>;

TEST_P(ScatteredScenario, RunsAsNatively) {
  const Outcome outcome =
      expect_as_native({.command = {own("allocations"), GetParam()}, .mvee = scattered()});
  EXPECT_EQ(outcome.report.layout, "scattered");
  EXPECT_THAT(outcome.report.gap_codes(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(, ScatteredScenario,
                         testing::Values("corner_cases", "churn", "threads_and_child",
                                         "ten_million_blocks", "many_mappings", "reservations",
                                         "growth", "aligned_rest", "sigval", "filter",
                                         "temporary_file", "handler"),
                         ParameterName());

TEST(Scattered, RunsWithOtherOptions) {
  for (const Words& options : {Words{"-N", "1"}, Words{"-N", "4"}, Words{"--ipmon", "off"}}) {
    expect_as_native({.command = {own("allocations"), "churn"}, .mvee = scattered(options)});
  }
}

TEST(Scattered, KeepsThreadsSignalsAndSharingInStep) {
  for (const auto& [name, which] : {std::pair{"timers", "timer_thread"},
                                    {"timers", "signalfd_pointer"},
                                    {"timers", "profiler"},
                                    {"locks", "robust_mutex"},
                                    {"locks", "spin_on_word"},
                                    {"threads", "cancel"},
                                    {"threads", "exec"},
                                    {"sharing", "sysv"},
                                    {"sharing", "growth"},
                                    {"awkward", "pointer_to_itself"},
                                    {"generated_code", "flipped"}}) {
    SCOPED_TRACE(which);
    expect_as_native(scenario(name, which, Route::InProcess, scattered()));
  }
}

constexpr auto kScatteredWorkloads = std::to_array<Workload>({
    {"coreutils", R"sh(
        mkdir -p a/b; seq 30000 >a/numbers; cp -a a c; ln -s numbers a/link; mv c/numbers c/moved
        touch -d 2001-02-03 c/moved; ls -l c/moved; ls -R; du -sb a/numbers; tac a/link | uniq | wc
        sort -S 64K -T . -r a/link -o sorted; sha256sum sorted; split -n 3 sorted; cat xa? | base64 | tail -n 1
        rm -r c "$(mktemp -p .)"; grep -c 7 sorted; sed -i s/1/one/ sorted; env | sort)sh"},
    {"git", R"sh(
        export GIT_{AUTHOR,COMMITTER}_{NAME=Tester,EMAIL=tester@example.org,DATE='1000000000 +0000'}
        git init -q -b main repository; cd repository; seq 3000 | split -l 100
        git add .; git commit -qm First; seq 9 >>xaa; git commit -qam Second; git repack -adq
        git log -p -1; git grep -c 77; git fsck; rm -rf .git)sh"},
    {"sqlite", R"sh(
        exec sqlite3 data.db 'create table t(n, text);
          insert into t select value, printf("%.*c", value % 300, "x") from generate_series(1, 9000);
          create index i on t(n); delete from t where n % 3; vacuum; pragma journal_mode = wal;
          update t set text = n; select count(*), sum(n) from t; pragma integrity_check')sh"},
    {"xz", R"sh(
        seq 100000 >numbers; xz -k -2 numbers; xz -T2 --block-size=100000 -1c numbers | xz -d | cksum)sh"},
});

using ScatteredProgram = testing::TestWithParam<Workload>;

TEST_P(ScatteredProgram, RunsAsNatively) {
  const Outcome outcome =
      expect_as_native({.command = {"bash", "-ec", GetParam().script}, .mvee = scattered()});
  EXPECT_NE(outcome.out, "");
}

INSTANTIATE_TEST_SUITE_P(, ScatteredProgram, testing::ValuesIn(kScatteredWorkloads),
                         ParameterName());

using ScatteredServer = testing::TestWithParam<std::string>;

TEST_P(ScatteredServer, ServesPages) {
  const Scratch scratch;
  std::filesystem::create_directory(scratch.path("www"));
  const std::string small(4096, 's');
  const std::string large(1 << 20, 'l');
  scratch.write("www/small", small);
  scratch.write("www/large", large);
  const uint16_t port = servers::free_port();
  Process server(scratch, {.command = {source_directory() + "/tests/servers/start.sh",
                                       build_directory() + "/servers", GetParam(),
                                       std::to_string(port), mvee_binary(), "--layout", "scattered",
                                       "--report", scratch.report_path(), "--"},
                           .timeout = std::chrono::minutes(5)});
  for (int client = 0; client < 10; ++client) {
    servers::Connection connection(port);
    for (int request = 0; request < 100; ++request) {
      const std::string& page = request == client ? large : small;
      connection.send(std::string(request == client ? "GET /large" : "GET /small") +
                      " HTTP/1.1\r\nHost: localhost\r\n\r\n");
      ASSERT_THAT(connection.receive_through("\r\n\r\n"), HasSubstr("200 OK"));
      ASSERT_TRUE(connection.receive(page.size()) == page);
    }
  }
  kill(server.pid(), SIGTERM);
  const Outcome outcome = server.finish();
  EXPECT_EQ(outcome.report.result, "exited") << outcome;
  EXPECT_GT(outcome.report.in_process, 1000U);
}

INSTANTIATE_TEST_SUITE_P(, ScatteredServer, testing::Values("nginx", "nginx_workers", "lighttpd"),
                         ParameterName());

// What a client gets that asks for `length` bytes after some honest requests, if anything.
std::optional<std::string> ask_for_too_much(const std::optional<Words>& options, size_t length,
                                            int honest) {
  const Scratch scratch;
  const uint16_t port = servers::free_port();
  Process server(scratch, {.command = {own("echo_server"), std::to_string(port)}, .mvee = options});
  servers::Connection connection(port);
  while (honest-- > 0) {
    connection.send("5 hello\n");
    EXPECT_EQ(connection.receive(5), "hello");
  }
  connection.send(std::to_string(length) + " hello\n");
  try {
    const std::string first = connection.receive(1);
    return first + connection.receive(length - 1);
  } catch (const Failure&) {
    const Outcome outcome = server.finish();
    EXPECT_EQ(outcome.status, kDiverged) << outcome;
    EXPECT_THAT(hint_of(outcome), HasSubstr("beyond the end"));
    return std::nullopt;
  }
}

TEST(EchoServer, DisclosesItsSecretNativelyAndWhenMirrored) {
  EXPECT_THAT(ask_for_too_much(std::nullopt, 128, 1), testing::Optional(HasSubstr("private key")));
  EXPECT_THAT(ask_for_too_much(Words{}, 128, 1), testing::Optional(HasSubstr("private key")));
}

TEST(EchoServer, SendsNoByteTooManyWhenScattered) {
  for (int round = 0; round < (is_full_run() ? 100 : 8); ++round) {
    const size_t length = std::array{65, 128, 1000, 16000}[round % 4];
    EXPECT_EQ(ask_for_too_much(scattered(), length, round / 4 % 2 * 500), std::nullopt);
  }
}

TEST(Scattered, NamesUninitialisedBytes) {
  const Outcome outcome = run({.command = {own("bugs"), "short_message"}, .mvee = scattered()});
  ASSERT_EQ(outcome.status, kDiverged) << outcome;
  EXPECT_THAT(hint_of(outcome),
              HasSubstr("filler, so the program was about to send memory that is uninitialised"));
  EXPECT_EQ(outcome.report.divergences[0].offset, 6);
  EXPECT_EQ(outcome.out, "");
}

TEST(Scattered, NamesTheFunctionThatMisusesTheHeap) {
  for (const auto& [name, which, function, hint] :
       {std::tuple{"allocations", "overflow", "overflow_by_zero", "past the end"},
        {"allocations", "underflow", "underflow_by_zero", "just before"},
        {"allocations_static", "overflow", "overflow_by_zero", "past the end"},
        {"bugs", "free_twice", "free_twice", "freed already"}}) {
    const Outcome outcome = run({.command = {own(name), which}, .mvee = scattered()});
    EXPECT_EQ(outcome.status, kDiverged) << outcome;
    EXPECT_THAT(hint_of(outcome), HasSubstr(hint));
    EXPECT_THAT(outcome.err, HasSubstr(function));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(Scattered, CoversOperatorNewAlsoAfterExec) {
  expect_as_native({.command = {own("objects")}, .mvee = scattered()});
  for (const char* arguments : {" plain", " aligned new"}) {
    const Invocation invocation = shell("exec " + own("objects") + arguments, scattered());
    EXPECT_EQ(run(natively(invocation)).status, 0);
    EXPECT_THAT(hint_of(run(invocation)), HasSubstr("filler"));
  }
}

TEST(Scattered, ReportsAnAllocatorThatItCannotReplace) {
  const Outcome outcome = run({.command = {own("own_allocator")}, .mvee = scattered()});
  EXPECT_EQ(outcome.out, "allocated\n");
  EXPECT_THAT(outcome.report.gap_codes(), ElementsAre("own-allocator"));
  EXPECT_THAT(outcome.err, is_message_about("allocator of its own"));
  EXPECT_THAT(run({.command = {"busybox", "true"}, .mvee = scattered()}).report.gap_codes(),
              testing::Contains("own-allocator"));
  EXPECT_THAT(run({.command = {own("allocations_static"), "churn"}, .mvee = scattered()})
                  .report.gap_codes(),
              ElementsAre("not-pie"));
}

}  // namespace
}  // namespace mvee::test
