// A call in the manner of strace, decoded from its row and its canonical record.
#pragma once

#include <span>
#include <string>

#include "ghumvee/debug/text.h"
#include "ghumvee/process/record.h"

namespace mvee {

struct CallText {
  static constexpr size_t kShownBytes = 48;

  // Without a record, whatever lies in memory is shown by the argument's name.
  CallText(uint64_t number, const syscalls::Arguments& values, const Record* record = nullptr);

  // `start` is the beginning of the `size` bytes that the kernel stored through that argument.
  void add_output(unsigned argument, std::span<const uint8_t> start, uint64_t size);
  [[nodiscard]] std::string str() const { return name + '(' + joined(arguments, ", ") + ')'; }

  std::string name;
  const syscalls::Call* row;
  Lines arguments;

 private:
  unsigned filled_ = 0;  // a bit for each argument that shows an output
};

// For a Sync entry.
std::string describe_operation(const replication::Entry& entry, std::span<const uint8_t> payload);

}  // namespace mvee
