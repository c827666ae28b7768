// --tolerate: descriptors and files to which the leader's bytes go uncompared. A few files of
// well-known programs are tolerated without being named.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ghumvee/process/thread.h"

namespace mvee {

class Tolerance {
 public:
  // A target of digits alone is a descriptor's number, in every process.
  explicit Tolerance(const std::vector<std::string>& targets);

  [[nodiscard]] std::vector<Gap> gaps() const;
  [[nodiscard]] replication::DescriptorKinds::Guard guard(const Process& process) const;
  // As Observer::tolerated_arguments.
  [[nodiscard]] unsigned arguments(const Thread& thread) const;

 private:
  [[nodiscard]] bool covers(const Thread& thread, uint32_t fd) const;

  std::set<uint32_t> numbers_;
  std::set<std::string> paths_;
};

}  // namespace mvee
