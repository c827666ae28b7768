// A mapped file whose stores are held back. The leader maps a shadow too, and a page reaches the
// file only once it is the same in all variants.
//
// One more shadow, the base, holds what the file had at the last exchange. So the program's stores
// can be told from what others have written, and neither undoes the other.
#pragma once

#include <optional>

#include "ghumvee/process/run.h"

namespace mvee {

class HeldFile {
 public:
  static constexpr replication::Range kWhole{0, UINT64_MAX};

  struct Disagreement {
    unsigned variant;
    uint64_t offset;
  };

  // Precondition: nothing has mapped the object yet.
  HeldFile(Run& run, SharedObject& object, Descriptor writable);
  HeldFile(const HeldFile&) = delete;
  HeldFile& operator=(const HeldFile&) = delete;
  ~HeldFile();

  // Gives the file the pages on which the variants agree, and names the first on which they do not.
  // Without the group's token that may be only because they are at different points.
  std::optional<Disagreement> deliver(replication::Range range = kWhole);
  // Also gives the variants what others have written. It needs the token.
  void exchange();
  // The patrol's visit.
  void look_after();
  // Returns 0 or a negative errno.
  int64_t write_to_disk();

  [[nodiscard]] bool has_name() const;
  [[nodiscard]] bool is_changed_outside() const { return is_changed_outside_; }
  // Of an exchange, estimated from the size.
  [[nodiscard]] Clock::duration cost() const;

 private:
  struct Copies;

  std::optional<Disagreement> pass(replication::Range range, bool takes);
  [[nodiscard]] std::vector<replication::Range> chunks_in(replication::Range range) const;
  bool read(replication::Range chunk, Copies& copies) const;
  void give_page(uint64_t offset, size_t at, size_t size, Copies& copies);
  void take_page(uint64_t offset, size_t at, size_t size, Copies& copies);
  void complain_once(const std::string& message);

  Run& run_;
  SharedObject& object_;
  Descriptor file_;
  std::atomic<bool> is_changed_outside_ = false;
  std::atomic<bool> has_called_threads_ = false;
  bool has_complained_ = false;
  int error_ = 0;
};

}  // namespace mvee
