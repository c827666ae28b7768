// The executable files that the run has met, each looked at once.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "ghumvee/base/files.h"
#include "ghumvee/image/hooks.h"

namespace mvee {

struct Code {
  std::shared_ptr<const image::Object> object;
  std::vector<image::Patch> hooks;
  image::Lazy<std::optional<uint64_t>> unordered_atomic;
};

class CodeCache {
 public:
  explicit CodeCache(image::Seeds seeds) : seeds_(seeds) {}

  // For variants that have no bit of an address in common. Call it before the first `get`.
  void drop_seeds() { seeds_ = image::Seeds::Dropped; }

  // Null unless `file` is an ELF object.
  std::shared_ptr<const Code> get(const Descriptor& file);

 private:
  using Version = std::tuple<FileId, off_t, time_t, long>;

  image::Seeds seeds_;
  std::mutex mutex_;
  std::map<Version, std::shared_ptr<const Code>> known_;
};

}  // namespace mvee
