// Usage: bench [NAME...]
// Measures mvee against its targets. Exits with 1 if one is missed, and 2 if a measurement fails.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "bench/benchmark.h"
#include "ghumvee/base/error.h"

namespace mvee::bench {
namespace {

namespace fs = std::filesystem;

std::vector<Benchmark> choose(const Words& names) {
  std::vector<Benchmark> all = call_benchmarks();
  for (const Benchmark& benchmark : compute_benchmarks()) all.push_back(benchmark);
  all.push_back(memory_benchmark());
  for (const Benchmark& benchmark : server_benchmarks()) all.push_back(benchmark);
  if (names.empty()) return all;

  std::vector<Benchmark> chosen;
  for (const std::string& name : names) {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const auto& one) { return one.name == name; });
    if (found == all.end()) {
      std::string message = "no benchmark is called '" + name + "'; the names are";
      for (const Benchmark& benchmark : all) message += ' ' + benchmark.name;
      throw Failure(message);
    }
    chosen.push_back(*found);
  }
  return chosen;
}

// The current directory, for as long as one benchmark runs.
class WorkingDirectory {
 public:
  WorkingDirectory() {
    if (mkdtemp(path_.data()) == nullptr) check(-1, "make a temporary directory");
    // Some servers drop root.
    fs::permissions(path_, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
    fs::current_path(path_);
  }
  ~WorkingDirectory() { fs::remove_all(path_); }

 private:
  std::string path_ = fs::temp_directory_path() / "mvee-bench-XXXXXX";
};

int print(const Row& row) {
  const bool met = row.result <= row.at_most;
  std::printf("%-27s %-18s %8.3f %-2s %8.3f %-2s %8.3f%-3s %6g%-3s  %s\n", row.work.c_str(),
              row.against.c_str(), row.baseline, row.unit, row.measured, row.unit, row.result,
              row.result_unit, row.at_most, row.result_unit, met ? "met" : "MISSED");
  return met ? 0 : 1;
}

int run(const Benchmark& benchmark) {
  const WorkingDirectory directory;
  int status = 0;
  try {
    for (const Row& row : benchmark.measure()) status |= print(row);
  } catch (const Failure& failure) {
    std::printf("%-27s FAILED: %s\n", benchmark.name.c_str(), failure.what());
    if (std::ifstream chatter("stderr"); chatter.peek() != EOF) std::cerr << chatter.rdbuf();
    status = 2;
  }
  return status;
}

}  // namespace
}  // namespace mvee::bench

int main(int argc, char** argv) try {
  const auto benchmarks = mvee::bench::choose({argv + 1, argv + argc});
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::printf("%-27s %-18s %11s %11s %11s %9s  %s\n", "Work", "Against", "Baseline", "mvee -N 2",
              "Result", "At most", "Verdict");
  int status = 0;
  for (const auto& benchmark : benchmarks) status = std::max(status, mvee::bench::run(benchmark));
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 2;
}
