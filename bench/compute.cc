// Programs that mostly compute. Two variants need two cores' worth of cache and memory bandwidth
// whatever the monitor does, so the baseline is two native copies at once.
#include <fcntl.h>

#include <fstream>
#include <random>

#include "bench/timing.h"
#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"

namespace mvee::bench {
namespace {

constexpr const char* kInput = "input";

struct Workload {
  const char* name;
  const char* work;
  Words command;
  std::string (*make_input)() = nullptr;  // the contents of kInput
  const char* timing_word = nullptr;      // marks the lines of stdout that differ from run to run
  bool is_threaded = false;  // a variant runs one thread at a time, so each copy gets one core
};

// Words from a fixed vocabulary, the early ones more often, which compresses about as prose does.
std::string make_text(size_t size) {
  std::mt19937 random(1);
  std::vector<std::string> vocabulary(20000);
  for (std::string& word : vocabulary) {
    for (size_t letters = 2 + random() % 8; letters > 0; --letters)
      word += char('a' + random() % 26);
  }
  std::string text;
  while (text.size() < size) {
    const size_t rarest = random() % vocabulary.size();
    text += vocabulary[random() % (rarest + 1)];
    text += random() % 12 == 0 ? '\n' : ' ';
  }
  return text;
}

// Raw 4:2:0 frames of 640 by 360: a drifting pattern with noise.
std::string make_video() {
  std::mt19937 random(1);
  std::string video;
  for (unsigned frame = 0; frame < 30; ++frame) {
    for (unsigned row = 0; row < 360 * 3 / 2; ++row) {
      for (unsigned column = 0; column < 640; ++column) {
        video += char(((column + 3 * frame) ^ (row + frame)) + random() % 16);
      }
    }
  }
  return video;
}

constexpr const char* kCountWordPairs = R"perl(
  my %pairs;
  for my $pass (1 .. 3) {
    open my $text, '<', 'input' or die;
    while (<$text>) { $pairs{substr($1, 0, 2) . substr($2, -1)}++ while /(\w+) (?=(\w+))/g }
  }
  print "$_ $pairs{$_}\n" for sort keys %pairs;
)perl";

Descriptor create(const char* path) {
  return Descriptor(
      check(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "create a file"));
}

std::string steady_output(const Workload& workload, const char* path) {
  std::ifstream file(path);
  std::string output;
  for (std::string line; std::getline(file, line);) {
    if (workload.timing_word && line.find(workload.timing_word) != std::string::npos) continue;
    output += line + '\n';
  }
  return output;
}

std::vector<Row> measure(const Workload& workload) {
  if (workload.make_input) std::ofstream(kInput) << workload.make_input();
  const Descriptor chatter = create("stderr");
  const auto start = [&chatter](const Words& command, const char* output) {
    return Child(command, {.out = create(output).get(), .err = chatter.get()});
  };
  const auto two_copies = [&] {
    const Words& command = workload.command;
    Child first = start(workload.is_threaded ? pinned(0, command) : command, "native");
    start(workload.is_threaded ? pinned(1, command) : command, "second").finish();
    first.finish();
  };
  const auto two_variants = [&] { start(monitored(workload.command), "monitored").finish(); };

  const Medians times = time_interleaved(5, two_copies, two_variants);
  const std::string expected = steady_output(workload, "native");
  if (expected.empty()) throw Failure("the native run wrote nothing");
  if (steady_output(workload, "monitored") != expected)
    throw Failure("the output differs from the native one");
  if (workload.is_threaded) return {ratio(workload.work, "two pinned copies", times, "s", 1.15)};
  return {ratio(workload.work, "two native copies", times, "s", 1.03)};
}

}  // namespace

std::vector<Benchmark> compute_benchmarks() {
  const std::vector<Workload> workloads = {
      {"xz", "xz -T1", {"xz", "-T1", "-c", kInput}, [] { return make_text(4 << 20); }},
      {"bzip2", "bzip2", {"bzip2", "-c", kInput}, [] { return make_text(40 << 20); }},
      {"gnugo",
       "gnugo --benchmark",
       {"/usr/games/gnugo", "--benchmark", "15", "--seed", "1"},
       nullptr,
       "seconds"},
      {"perl", "perl", {"perl", "-e", kCountWordPairs}, [] { return make_text(6 << 20); }},
      {"x264",
       "x264 --threads 1",
       {"x264", "--threads", "1", "--quiet", "--no-progress", "--preset", "slower", "--demuxer",
        "raw", "--input-res", "640x360", "-o", "-", kInput},
       make_video},
      {.name = "threads",
       .work = "xz -T4",
       .command = {"xz", "-T4", "--block-size=1MiB", "-c", kInput},
       .make_input = [] { return make_text(8 << 20); },
       .is_threaded = true},
  };
  std::vector<Benchmark> benchmarks;
  benchmarks.reserve(workloads.size());
  for (const Workload& workload : workloads) {
    benchmarks.push_back({workload.name, [workload] { return measure(workload); }});
  }
  return benchmarks;
}

}  // namespace mvee::bench
