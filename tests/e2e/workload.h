// A named bash script that puts real programs to work.
#pragma once

#include <ostream>

namespace mvee::test {

struct Workload {
  const char* name;
  const char* script;
};

inline void PrintTo(const Workload& workload, std::ostream* stream) { *stream << workload.name; }

}  // namespace mvee::test
