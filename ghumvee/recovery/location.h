// --checkpoint-at: making the variants trap at a place in the program.
//
// At the entry of a function a trampoline counts the passes, and traps only at those that are due.
// Anywhere else there is an int3, and every pass traps.
#pragma once

#include "ghumvee/image/location.h"
#include "ghumvee/image/symbolizer.h"
#include "ghumvee/process/thread.h"

namespace mvee {

class CheckpointLocation {
 public:
  enum class Trap : uint8_t { None, Counted, EveryPass };

  CheckpointLocation(std::string text, image::Symbolizer& symbolizer);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool has_matched() const { return has_matched_; }
  void plant(Thread& thread, const CodeMapping& mapping);

  // For a thread whose variants have all arrived. After a trap of ours, their registers are those
  // with which the program goes on.
  Trap claim(Thread& thread);
  // Lets them go on.
  void pass(Thread& thread, Trap trap);

  // How many passes the trampoline lets by, plus one. It is not part of the program's memory.
  static void set_count(const Thread& thread, uint64_t passes);
  static uint64_t count(const Thread& thread);

 private:
  using Place = std::pair<const image::Object*, uint64_t>;  // by file offset

  bool plant_counter(Thread& thread, const CodeMapping& mapping, uint64_t offset);
  std::optional<Breakpoint> covered_code(const Thread& thread, uint64_t address);

  std::string text_;
  image::Location location_;
  image::Symbolizer& symbolizer_;
  std::atomic<bool> has_matched_ = false;
  std::mutex mutex_;
  std::map<const image::Object*, std::vector<uint64_t>> offsets_;
  std::map<Place, Breakpoint> covered_;
};

}  // namespace mvee
