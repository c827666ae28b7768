// Where a node finds the files that the leader executes and maps: at the same path if the contents
// are the same there, and otherwise in a folder of copies that lasts as long as the session.
#pragma once

#include <atomic>
#include <deque>

#include "ghumvee/base/error.h"
#include "ghumvee/remote/digest.h"
#include "ghumvee/remote/link.h"

namespace mvee::remote {

// The fault of this host, and not of the leader's.
struct CannotStore : Failure {
  using Failure::Failure;
};

// Any thread may use it.
class Store {
 public:
  // A path under TMPDIR that nobody can guess.
  static std::string choose_folder();
  // The folder is made when the first copy needs it.
  Store(Link& link, std::string folder) : link_(link), folder_(std::move(folder)) {}

  [[nodiscard]] bool has_made_copies() const { return created_ != 0; }

  // Empty unless the file at `path` has those contents.
  Descriptor open_if_same(const std::string& path, const File& file);
  // Calls `wait` until a copy has come. Throws Failure.
  Descriptor obtain(const File& file, const std::function<void()>& wait);
  // Another copy of the file, with `bytes` at `offset`.
  Descriptor amend(const Descriptor& original, const std::string& name, uint64_t offset,
                   std::string_view bytes);

  // For the link's reader.
  void take(const Chunk& chunk);
  void remove_all();

 private:
  struct Copy {
    std::string path;
    uint64_t missing = 0;
    Descriptor writer;  // until it is complete
    Digest digest;
  };

  // These need the lock.
  std::pair<std::string, Descriptor> create(const std::string& name, uint64_t size);
  void make_room(uint64_t needed);

  Link& link_;
  FileDigests digests_;
  std::mutex mutex_;
  const std::string folder_;
  bool is_removed_ = false;
  std::atomic<uint64_t> created_ = 0;
  std::map<Bytes, std::shared_ptr<Copy>> copies_;
  std::deque<std::pair<std::string, uint64_t>> files_;  // oldest first, with their sizes
  uint64_t total_size_ = 0;
};

}  // namespace mvee::remote
