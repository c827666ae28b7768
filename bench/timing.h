// Starting commands, and timing two ways of doing the same work against each other.
#pragma once

#include <sys/types.h>

#include "bench/benchmark.h"

namespace mvee::bench {

// The path of a file in the build directory.
std::string built(const std::string& name);

// The command under mvee, with two variants.
Words monitored(const Words& command, const Words& options = {});

// The command, confined to one of the cores that this process may use.
Words pinned(unsigned index, const Words& command);

// A descriptor of -1 is inherited.
struct Streams {
  int in = -1, out = -1, err = -1;
};

class Child {
 public:
  explicit Child(Words command, Streams streams = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Throws unless it exits with 0.
  void finish();

 private:
  std::string name_;
  pid_t pid_ = 0;
};

// Throws unless it exits with 0. Stderr is included.
std::string output_of(const Words& command);

// A process and its descendants.
std::vector<pid_t> family_of(pid_t pid);

double seconds_for(const std::function<void()>& work);
double median(std::vector<double> values);

// The variable MVEE_BENCH_ROUNDS overrides `rounds`.
int rounds_or(int rounds);

struct Medians {
  double baseline, measured;

  [[nodiscard]] Medians scaled(double factor) const {
    return {baseline * factor, measured * factor};
  }
};

Row ratio(const std::string& work, const char* against, Medians medians, const char* unit,
          double at_most);

// The two take turns to go first, so that a drift in the machine's speed affects both alike.
// The result is in seconds.
Medians time_interleaved(int rounds, const std::function<void()>& baseline,
                         const std::function<void()>& measured);

}  // namespace mvee::bench
