// Resident memory beyond the variants' own: all of the monitor's, and all that it adds to them.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "bench/timing.h"
#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"

namespace mvee::bench {
namespace {

constexpr int kBatches = 10;
constexpr int kCallsInBatch = 1'000'000;

double megabytes_in(const std::string& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    double kibibytes = 0;
    if (word == key && file >> kibibytes) return kibibytes * 1024 / 1e6;
  }
  throw Failure("cannot read " + key + " from " + path);
}

// Of a process and its descendants. Shared memory, such as the replication buffer, counts once.
double resident_megabytes(pid_t pid) {
  double total = 0;
  for (const pid_t member : family_of(pid)) {
    const std::string directory = "/proc/" + std::to_string(member);
    total += megabytes_in(directory + "/status", "RssAnon:") +
             megabytes_in(directory + "/status", "RssFile:") +
             megabytes_in(directory + "/smaps_rollup", "Pss_Shmem:");
  }
  return total;
}

std::array<Descriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<double> sample_after_each_batch(const Words& command) {
  auto [loop_in, go_on] = make_pipe();
  auto [batch_done, loop_out] = make_pipe();
  Child loop(command, {.in = loop_in.get(), .out = loop_out.get()});
  loop_out = Descriptor();
  std::vector<double> samples;
  for (char byte = 0; read(batch_done.get(), &byte, 1) == 1;) {
    samples.push_back(resident_megabytes(loop.pid()));
    check(write(go_on.get(), &byte, 1), "resume the loop");
  }
  loop.finish();
  return samples;
}

std::vector<Row> measure_memory() {
  check(access("/proc/thread-self/children", R_OK), "list a task's children in /proc");
  const Words loop = {built("bench/call_loop"), std::to_string(kCallsInBatch),
                      std::to_string(kBatches)};
  const double own = 2 * sample_after_each_batch(loop).back();
  const std::vector<double> samples = sample_after_each_batch(monitored(loop));
  const double peak = *std::max_element(samples.begin(), samples.end());
  const auto excess = [peak](const char* work, const char* against, double baseline,
                             double at_most) {
    return Row{work, against, baseline, peak, "MB", peak - baseline, at_most, " MB"};
  };
  return {excess("resident memory", "two native copies", own, 20),
          excess("the same after 10M calls", "after 1M calls", samples.front(), 0.5)};
}

}  // namespace

Benchmark memory_benchmark() { return {"memory", measure_memory}; }

}  // namespace mvee::bench
