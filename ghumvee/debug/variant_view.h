// One variant of a thread as a debugger would show it. Only the thread's tracer may use this.
#pragma once

#include <optional>
#include <string>

#include "ghumvee/debug/text.h"
#include "ghumvee/image/symbolizer.h"
#include "ghumvee/process/thread.h"

namespace mvee {

using Backtrace = std::vector<image::Frame>;

struct AddressMeaning {
  std::string kind;    // such as "a heap address"
  std::string detail;  // the function, variable or file; may be empty
  bool is_mapped = true;

  [[nodiscard]] std::string str() const { return detail.empty() ? kind : kind + ", in " + detail; }
};

class VariantView {
 public:
  // The task must be stopped, or be in a call that GHUMVEE runs.
  VariantView(const Thread& thread, unsigned variant, image::Symbolizer& symbolizer);

  // As the program would have them without IP-MON and trampolines.
  [[nodiscard]] const Registers& registers() const { return registers_; }
  // Empty if the task is dead.
  [[nodiscard]] Backtrace backtrace() const;
  // Begins with the instruction that has just run, as after a write to watched data.
  [[nodiscard]] Backtrace backtrace_of_last_instruction() const;
  [[nodiscard]] std::string next_instruction() const;
  // Nothing unless `value` lies among the addresses that belong to this variant.
  [[nodiscard]] std::optional<AddressMeaning> meaning_of(uint64_t value) const;
  [[nodiscard]] std::string name_of_mapping(uint64_t address) const;

 private:
  void read_mappings();
  [[nodiscard]] uint64_t in_leader(uint64_t address) const;
  [[nodiscard]] std::optional<uint64_t> original_address(uint64_t address) const;

  const Thread& thread_;
  unsigned variant_;
  image::Symbolizer& symbolizer_;
  Registers registers_;
  image::AddressSpace space_;
};

// Frames joined by "<-", in lines that fit a terminal beside a label.
Lines wrap_backtrace(const Backtrace& frames, size_t max_frames);

}  // namespace mvee
