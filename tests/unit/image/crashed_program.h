// A program that has run under ptrace up to its first SIGSEGV or SIGABRT, and stays there.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "ghumvee/image/symbolizer.h"

namespace mvee::image {

class CrashedProgram {
 public:
  explicit CrashedProgram(const std::string& path, const std::string& argument = "");
  CrashedProgram(const CrashedProgram&) = delete;
  CrashedProgram& operator=(const CrashedProgram&) = delete;
  ~CrashedProgram();

  [[nodiscard]] std::vector<Frame> backtrace(
      const std::string& debug_root = kSystemDebugRoot) const {
    return Symbolizer(debug_root).backtrace(registers, space);
  }

  FrameRegisters registers;  // of the thread that crashed
  AddressSpace space;

 private:
  pid_t run_to_crash() const;
  void read_mappings();

  pid_t pid_;
};

}  // namespace mvee::image
