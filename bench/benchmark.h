// What all benchmarks have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace mvee::bench {

using Words = std::vector<std::string>;

// One line of the table.
struct Row {
  std::string work;
  std::string against;
  double baseline;  // in `unit`, as is `measured`
  double measured;
  const char* unit;
  double result;  // in `result_unit`, as is `at_most`
  double at_most;
  const char* result_unit = "x";
};

struct Benchmark {
  std::string name;
  std::function<std::vector<Row>()> measure;  // runs in an empty directory
};

std::vector<Benchmark> call_benchmarks();
std::vector<Benchmark> compute_benchmarks();
std::vector<Benchmark> server_benchmarks();
Benchmark memory_benchmark();

}  // namespace mvee::bench
