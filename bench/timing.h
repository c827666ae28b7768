// Starting commands, and timing two ways of doing the same work against each other.
#pragma once

#include <sys/types.h>

#include "bench/benchmark.h"

namespace mvee::bench {

// The path of a file in the build directory.
std::string built(const std::string& name);

// The command under mvee, with two variants.
Words monitored(const Words& command, const Words& options = {});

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

struct Medians {
  double baseline, measured;  // in seconds
};

// The two take turns to go first, so that a drift in the machine's speed affects both alike.
// The variable MVEE_BENCH_ROUNDS overrides `rounds`.
Medians time_interleaved(int rounds, const std::function<void()>& baseline,
                         const std::function<void()>& measured);

}  // namespace mvee::bench
