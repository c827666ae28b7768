#include "bench/timing.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <utility>

#include "ghumvee/base/error.h"

namespace mvee::bench {
namespace {

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

std::string built(const std::string& name) { return MVEE_BUILD_DIRECTORY "/" + name; }

Words monitored(const Words& command, const Words& options) {
  Words words = {built("mvee"), "-N", "2"};
  words.insert(words.end(), options.begin(), options.end());
  words.emplace_back("--");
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
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::finish() {
  int status = 0;
  check(waitpid(std::exchange(pid_, 0), &status, 0), "wait");
  if (WIFSIGNALED(status))
    throw Failure(name_ + " died of signal " + std::to_string(WTERMSIG(status)));
  if (status != 0) throw Failure(name_ + " exited with " + std::to_string(WEXITSTATUS(status)));
}

Medians time_interleaved(int rounds, const std::function<void()>& baseline,
                         const std::function<void()>& measured) {
  if (const char* const chosen = getenv("MVEE_BENCH_ROUNDS")) rounds = atoi(chosen);
  if (rounds < 1) throw Failure("MVEE_BENCH_ROUNDS must be a whole number from 1 up");
  std::vector<double> baseline_times, measured_times;
  for (int round = 0; round < rounds; ++round) {
    if (round % 2 == 0) baseline_times.push_back(seconds_for(baseline));
    measured_times.push_back(seconds_for(measured));
    if (round % 2 == 1) baseline_times.push_back(seconds_for(baseline));
  }
  return {median(baseline_times), median(measured_times)};
}

}  // namespace mvee::bench
