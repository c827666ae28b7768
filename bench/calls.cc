// What one call costs by way of each monitor, and what starting a program costs.
#include "bench/timing.h"

namespace mvee::bench {
namespace {

Medians time_commands(int rounds, const Words& baseline, const Words& measured) {
  return time_interleaved(
      rounds, [&] { Child(baseline).finish(); }, [&] { Child(measured).finish(); });
}

Row per_call(const char* work, const char* against, Medians times, double calls, double at_most) {
  return {.work = work,
          .against = against,
          .baseline = times.baseline / calls * 1e6,
          .measured = times.measured / calls * 1e6,
          .unit = "us",
          .result = times.measured / times.baseline,
          .at_most = at_most};
}

std::vector<Row> calls_in_process() {
  constexpr int kCalls = 3'000'000;
  const Words loop = {built("bench/call_loop"), std::to_string(kCalls)};
  const Medians times = time_commands(7, loop, monitored(loop));
  return {per_call("getppid loop", "native", times, kCalls, 3)};
}

std::vector<Row> calls_by_ptrace() {
  constexpr int kCalls = 40'000;
  const std::string count = std::to_string(kCalls);
  const Medians times =
      time_commands(7, {built("bench/bare_tracer"), count},
                    monitored({built("bench/call_loop"), count}, {"--ipmon", "off"}));
  return {per_call("getppid loop, --ipmon off", "a bare tracer", times, kCalls, 2)};
}

std::vector<Row> start_up() {
  const Medians times = time_commands(301, {"/bin/true"}, monitored({"/bin/true"}));
  return {{.work = "starting true",
           .against = "native",
           .baseline = times.baseline * 1e3,
           .measured = times.measured * 1e3,
           .unit = "ms",
           .result = times.measured / times.baseline,
           .at_most = 10}};
}

}  // namespace

std::vector<Benchmark> call_benchmarks() {
  return {{"getppid", calls_in_process}, {"ptrace", calls_by_ptrace}, {"start", start_up}};
}

}  // namespace mvee::bench
