#include "ghumvee/process/code_cache.h"

#include <sys/mman.h>

namespace mvee {

std::shared_ptr<const Code> CodeCache::get(const Descriptor& file) {
  constexpr size_t kKeptUnused = 256;
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const Version version{FileId::of(status), status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  std::unique_lock lock(mutex_);
  if (const auto found = known_.find(version); found != known_.end()) return found->second;
  lock.unlock();

  std::shared_ptr<const image::Object> object = image::Object::open(file.get());
  if (!object) return nullptr;
  auto code = std::make_shared<Code>();
  code->object = object;
  code->hooks = implicit_input_patches(*object, seeds_);
  // The search has paged in all of the code, which would count as the monitor's memory.
  madvise(const_cast<uint8_t*>(object->bytes().data()), object->bytes().size(), MADV_DONTNEED);

  lock.lock();
  if (known_.size() >= kKeptUnused) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  return known_.emplace(version, std::move(code)).first->second;
}

}  // namespace mvee
