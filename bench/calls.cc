// What one call costs by way of each monitor, and what a start and a switch of threads cost.
#include "bench/timing.h"

namespace mvee::bench {
namespace {

Medians time_commands(int rounds, const Words& baseline, const Words& measured) {
  return time_interleaved(
      rounds, [&] { Child(baseline).finish(); }, [&] { Child(measured).finish(); });
}

Row per_call(const char* work, const char* against, Medians medians, double calls, double at_most) {
  return ratio(work, against, medians.scaled(1e6 / calls), "us", at_most);
}

std::vector<Row> calls_in_process() {
  constexpr int kCalls = 3'000'000;
  const Words loop = {built("bench/call_loop"), std::to_string(kCalls)};
  const Medians medians = time_commands(7, loop, monitored(loop));
  return {per_call("getppid loop", "native", medians, kCalls, 3)};
}

std::vector<Row> calls_by_ptrace() {
  constexpr int kCalls = 40'000;
  const std::string count = std::to_string(kCalls);
  const Medians medians =
      time_commands(7, {built("bench/bare_tracer"), count},
                    monitored({built("bench/call_loop"), count}, {"--ipmon", "off"}));
  return {per_call("getppid loop, --ipmon off", "a bare tracer", medians, kCalls, 2)};
}

std::vector<Row> start_up() {
  const Medians medians = time_commands(301, {"/bin/true"}, monitored({"/bin/true"}));
  return {ratio("starting true", "native", medians.scaled(1e3), "ms", 10)};
}

std::vector<Row> hand_overs() {
  constexpr int kHandOvers = 200'000;
  const Words loop = {built("bench/hand_over"), std::to_string(kHandOvers)};
  const Medians medians = time_commands(7, pinned(0, loop), monitored(loop));
  return {per_call("a hand-over", "native on one core", medians, kHandOvers, 3)};
}

}  // namespace

std::vector<Benchmark> call_benchmarks() {
  return {{"getppid", calls_in_process},
          {"ptrace", calls_by_ptrace},
          {"start", start_up},
          {"hand-over", hand_overs}};
}

}  // namespace mvee::bench
