// The first step of load.h: finding out what the kernel's exec has left in each variant.
#pragma once

#include "ghumvee/process/thread.h"
#include "loader/plan/stack.h"

namespace mvee {

// The mappings of one ELF file, in order.
using LoadedImage = std::vector<Mapping>;

inline Range extent(const LoadedImage& image) {
  return image.empty() ? Range{} : Range{image.front().range.start, image.back().range.end};
}

// What the kernel has put into a new address space.
struct KernelLayout {
  LoadedImage executable;
  LoadedImage interpreter;
  Mapping stack;
  std::vector<Range> obsolete;  // its stack, vDSO and clock data
  std::vector<Mapping> all;
};

// One variant, as its exec has left it.
struct VariantStart {
  std::shared_ptr<const Code> code;
  KernelLayout before;
  loader::StartInfo info;  // the leader's, but for what describes a build or an environment
  // Where its own kernel, or the leader's, had put the images that `info` refers to.
  uint64_t described_executable = 0;
  uint64_t described_interpreter = 0;
  Range executable;  // from now on
};

// With `has_builds`, each follower has executed a file of its own.
std::vector<VariantStart> survey_variants(const Thread& thread,
                                          const std::shared_ptr<const Code>& executable,
                                          bool has_builds);

[[noreturn]] void fail_to_load(const Thread& thread, const std::string& reason);

}  // namespace mvee
