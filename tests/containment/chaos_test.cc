// Whatever is killed or damaged, and whenever: the run ends, nothing of it stays, and no address
// gets out. MVEE_TEST_ROUNDS sets the number of rounds, and MVEE_TEST_SEED the first one's seed.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "replication/group_block.h"
#include "tests/containment/support.h"

namespace mvee::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using Random = std::mt19937_64;
using Time = std::chrono::steady_clock;

constexpr auto kWork =
    std::to_array<const char*>({"alone", "threads", "processes", "sharing", "serving"});

void for_each_seed(int rounds, const std::function<void(Random&)>& play) {
  const int first = test_setting("MVEE_TEST_SEED", 1);
  const int count = test_setting("MVEE_TEST_ROUNDS", is_full_run() ? 5 * rounds : rounds);
  for (int seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    play(random);
  }
}

// Every process of a run has its directory.
std::vector<pid_t> processes_in(const Scratch& scratch) {
  std::vector<pid_t> pids;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const pid_t pid = std::strtol(entry.path().filename().c_str(), nullptr, 10);
    if (pid > 0 && fs::read_symlink(entry.path() / "cwd", error) == scratch.path()) {
      pids.push_back(pid);
    }
  }
  return pids;
}

void expect_clean_end(const Scratch& scratch, Process& process, bool has_monitor) {
  Outcome outcome;
  ASSERT_NO_THROW(outcome = process.finish());
  SCOPED_TRACE(outcome.err);
  EXPECT_EQ(outcome.out.find_first_not_of(".\n"), std::string::npos);
  if (scratch.has("out")) {
    EXPECT_EQ(scratch.read("out").find_first_not_of('\0'), std::string::npos);
  }
  if (has_monitor) {
    EXPECT_NE(outcome.report.result, "") << "the monitor has ended with " << outcome.status;
    EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("internal error")));
  }
  for (const auto end = Time::now() + 20s; !processes_in(scratch).empty() && Time::now() < end;) {
    std::this_thread::sleep_for(2ms);
  }
  for (const pid_t pid : processes_in(scratch)) {
    ADD_FAILURE() << "left behind: " << read_file("/proc/" + std::to_string(pid) + "/stat");
    kill(pid, SIGKILL);
  }
}

Invocation draw_work(Random& random, Route route) {
  const char* const work = kWork[random() % kWork.size()];
  Invocation invocation =
      own_scenario("steady", work, route, {"-N", random() % 3 == 0 ? "3" : "2"});
  invocation.timeout = 30s;
  return invocation;
}

TEST(Chaos, KillingAnyProcessEndsTheRunCleanly) {
  const Time::time_point start = Time::now();
  ASSERT_EQ(run(own_scenario("steady", "processes")).status, 122);
  const Time::duration lifetime = std::min<Time::duration>(Time::now() - start, 300ms);
  for_each_seed(40, [&](Random& random) {
    const Invocation invocation =
        draw_work(random, random() % 4 == 0 ? Route::Ptrace : Route::FirstCalls);
    SCOPED_TRACE(invocation.command[1]);
    const Scratch scratch;
    Process process(scratch, invocation);
    // With input it runs to its leak by itself; without, the leak comes after the kill.
    if (random() % 2 == 0) process.send("\n");
    const double share = std::uniform_real_distribution()(random);
    std::this_thread::sleep_for(lifetime * share * share);
    const std::vector<pid_t> pids = processes_in(scratch);
    const pid_t victim = pids.empty() ? process.pid() : pids[random() % pids.size()];
    kill(victim, SIGKILL);
    expect_clean_end(scratch, process, victim != process.pid());
  });
}

// The words that steer the variants lie at the start of a block, and the entries in use at the
// start of its ring.
std::string scribble(const Descriptor& block, Random& random) {
  struct stat status {};
  fstat(block.get(), &status);
  const auto size = static_cast<uint64_t>(status.st_size);
  const uint64_t ring = sizeof(replication::GroupBlock) - sizeof(replication::Ring);
  const std::array<std::pair<uint64_t, uint64_t>, 5> regions{
      {{0, 256}, {0, 4096}, {0, 16384}, {ring, 65536}, {0, size}}};
  const auto [from, length] = regions[random() % regions.size()];
  const uint64_t offset = (from + random() % length) % size;
  std::string bytes(std::min(size - offset, uint64_t{1} << random() % 21), 0);
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  EXPECT_EQ(pwrite(block.get(), bytes.data(), bytes.size(), offset), std::ssize(bytes));
  return (testing::Message() << bytes.size() << " at " << offset << " of " << size << "; ")
      .GetString();
}

TEST(Chaos, RandomBytesInTheBuffersEndTheRunCleanly) {
  for_each_seed(15, [](Random& random) {
    const Invocation invocation = draw_work(random, Route::InProcess);
    SCOPED_TRACE(invocation.command[1]);
    const Scratch scratch;
    Process process(scratch, invocation);
    EXPECT_EQ(process.read_line().find_first_not_of('.'), std::string::npos);
    std::vector<Descriptor> blocks;
    std::error_code error;
    for (const auto& entry :
         fs::directory_iterator("/proc/" + std::to_string(process.pid()) + "/fd")) {
      if (fs::read_symlink(entry, error).string().starts_with("/memfd:mvee:block")) {
        blocks.emplace_back(open(entry.path().c_str(), O_RDWR));
      }
    }
    ASSERT_FALSE(blocks.empty());
    std::this_thread::sleep_for(random() % 30 * 1ms);
    std::string damage;
    for (uint64_t count = 1 + random() % 8; count > 0; --count) {
      if (count == 1) process.send("\n");
      damage += scribble(blocks[random() % blocks.size()], random);
      std::this_thread::sleep_for(random() % 200 * 1us);
    }
    SCOPED_TRACE(damage);
    expect_clean_end(scratch, process, true);
  });
}

}  // namespace
}  // namespace mvee::test
