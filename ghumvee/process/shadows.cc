#include "ghumvee/process/shadows.h"

#include <sys/mman.h>

#include <algorithm>

#include "ghumvee/base/error.h"
#include "ghumvee/process/group.h"
#include "ghumvee/process/held_file.h"

namespace mvee {

using replication::Range;

SharedObject::SharedObject(FileId file, std::string path, Descriptor real, unsigned followers)
    : id(file), name(std::move(path)), real_(std::move(real)) {
  add_shadows(followers);
}

SharedObject::~SharedObject() { held.reset(); }

void SharedObject::add_shadows(unsigned count) {
  for (unsigned index = 0; index < count; ++index) {
    shadows_.emplace_back(check(memfd_create("mvee:shadow", MFD_CLOEXEC), "create a shadow"));
  }
}

bool SharedObject::is_discarded() {
  const std::shared_ptr<Group> users = group();
  return users && users->is_killed();
}

void SharedObject::follow_size() {
  struct stat status {};
  if (real_ && fstat(real_.get(), &status) == 0) resize(status.st_size);
}

void SharedObject::resize(uint64_t size) {
  const std::lock_guard lock(contents_mutex_);
  const uint64_t before = std::exchange(size_, size);
  if (size == before) return;
  for (const Descriptor& shadow : shadows_) {
    check(ftruncate(shadow.get(), static_cast<off_t>(size)), "resize a shadow");
  }
  if (size > before) refresh({before, size});
}

void SharedObject::fill(Range range) {
  const std::lock_guard lock(contents_mutex_);
  uint64_t from = range.start;
  for (auto next = filled_.begin(); next != filled_.end() && next->first <= range.end;) {
    if (next->second < range.start) {
      ++next;
      continue;
    }
    if (next->first > from) copy({from, next->first});
    from = std::max(from, next->second);
    range = {std::min(range.start, next->first), std::max(range.end, next->second)};
    next = filled_.erase(next);
  }
  if (from < range.end) copy({from, range.end});
  filled_[range.start] = range.end;
}

void SharedObject::refresh(Range range) {
  const std::lock_guard lock(contents_mutex_);
  for (const auto& [start, end] : filled_) {
    const Range part{std::max(start, range.start), std::min({end, range.end, size_})};
    if (part.start >= part.end) continue;
    for (const Descriptor& shadow : shadows_) {
      fallocate(shadow.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(part.start), static_cast<off_t>(part.size()));
    }
    copy(part);
  }
}

// The shadows hold zeros there, so holes are skipped.
void SharedObject::copy(Range range) {
  std::array<uint8_t, 64 * 1024> chunk;
  const auto end = static_cast<off_t>(std::min(range.end, size_));
  for (auto offset = static_cast<off_t>(range.start); real_ && !shadows_.empty();) {
    offset = lseek(real_.get(), offset, SEEK_DATA);
    if (offset < 0 || offset >= end) return;
    const ssize_t size =
        pread(real_.get(), chunk.data(), std::min<size_t>(chunk.size(), end - offset), offset);
    if (size <= 0) return;
    store(offset, chunk.data(), size);
    offset += size;
  }
}

void SharedObject::store(uint64_t offset, const void* bytes, size_t size) {
  for (const Descriptor& shadow : shadows_) {
    check(pwrite(shadow.get(), bytes, size, static_cast<off_t>(offset)), "fill a shadow");
  }
}

std::shared_ptr<SharedObject> Shadows::find(FileId id) {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find(id);
  return found == objects_.end() ? nullptr : found->second.lock();
}

void Shadows::add(const std::shared_ptr<SharedObject>& object) {
  const std::lock_guard lock(mutex_);
  objects_[object->id] = object;
  if (objects_.size() < next_sweep_) return;
  std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
  next_sweep_ = 2 * objects_.size() + 64;
}

}  // namespace mvee
