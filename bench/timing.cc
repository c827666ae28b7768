#include "bench/timing.h"

#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <utility>

#include "ghumvee/base/error.h"
#include "ghumvee/base/files.h"

namespace mvee::bench {

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string built(const std::string& name) { return MVEE_BUILD_DIRECTORY "/" + name; }

Words monitored(const Words& command, const Words& options) {
  Words words = {built("mvee"), "-N", "2"};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Words pinned(unsigned index, const Words& command) {
  cpu_set_t allowed;
  check(sched_getaffinity(0, sizeof allowed, &allowed), "read the affinity");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  Words words = {"taskset", "-c", std::to_string(cores[index % cores.size()])};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Child::Child(Words command, Streams streams) : name_(command.front()) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (streams.in >= 0) posix_spawn_file_actions_adddup2(&actions, streams.in, STDIN_FILENO);
  if (streams.out >= 0) posix_spawn_file_actions_adddup2(&actions, streams.out, STDOUT_FILENO);
  if (streams.err >= 0) posix_spawn_file_actions_adddup2(&actions, streams.err, STDERR_FILENO);
  const int error =
      posix_spawnp(&pid_, name_.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Failure("cannot run " + name_ + ": " + error_text(error));
}

Child::~Child() {
  if (pid_ == 0) return;
  for (const pid_t member : family_of(pid_)) kill(member, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::finish() {
  int status = 0;
  check(waitpid(std::exchange(pid_, 0), &status, 0), "wait");
  if (WIFSIGNALED(status))
    throw Failure(name_ + " died of signal " + std::to_string(WTERMSIG(status)));
  if (status != 0) throw Failure(name_ + " exited with " + std::to_string(WEXITSTATUS(status)));
}

std::string output_of(const Words& command) {
  const Descriptor output(check(memfd_create("output", MFD_CLOEXEC), "create a file"));
  const auto text = [&output] {
    return read_file("/proc/self/fd/" + std::to_string(output.get()));
  };
  try {
    Child(command, {.out = output.get(), .err = output.get()}).finish();
  } catch (const Failure& failure) {
    throw Failure(failure.what() + (":\n" + text()));
  }
  return text();
}

std::vector<pid_t> family_of(pid_t pid) {
  std::vector<pid_t> family = {pid};
  for (size_t next = 0; next < family.size(); ++next) {
    std::error_code gone;
    for (const auto& thread : std::filesystem::directory_iterator(
             "/proc/" + std::to_string(family[next]) + "/task", gone)) {
      std::ifstream children(thread.path() / "children");
      for (pid_t child = 0; children >> child;) family.push_back(child);
    }
  }
  return family;
}

int rounds_or(int rounds) {
  if (const char* const chosen = getenv("MVEE_BENCH_ROUNDS")) rounds = atoi(chosen);
  if (rounds < 1) throw Failure("MVEE_BENCH_ROUNDS must be a whole number from 1 up");
  return rounds;
}

Row ratio(const std::string& work, const char* against, Medians medians, const char* unit,
          double at_most) {
  return {work,
          against,
          medians.baseline,
          medians.measured,
          unit,
          medians.measured / medians.baseline,
          at_most};
}

Medians time_interleaved(int rounds, const std::function<void()>& baseline,
                         const std::function<void()>& measured) {
  std::vector<double> baseline_times, measured_times;
  for (int round = 0; round < rounds_or(rounds); ++round) {
    if (round % 2 == 0) baseline_times.push_back(seconds_for(baseline));
    measured_times.push_back(seconds_for(measured));
    if (round % 2 == 1) baseline_times.push_back(seconds_for(baseline));
  }
  return {median(baseline_times), median(measured_times)};
}

}  // namespace mvee::bench
