// Shared memory that has a name or a descriptor. Each follower maps a shadow of its own, so that
// each variant sees only its own stores. The leader maps the real object, unless that is a file
// whose stores are held back (held_file.h).
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "ghumvee/base/files.h"
#include "replication/address_map.h"

namespace mvee {

class Group;
class HeldFile;

// Whoever uses one holds the token of its group.
class SharedObject {
 public:
  // `real` is empty for a System V segment.
  SharedObject(FileId file, std::string path, Descriptor real, unsigned followers);
  ~SharedObject();

  // The leader has one only if the object is held; the base then follows the last variant's.
  [[nodiscard]] const Descriptor& shadow(unsigned variant) const {
    return shadows_[variant == 0 ? shadows_.size() - 1 : variant - 1];
  }
  // Gives the shadows the real file's size.
  void follow_size();
  void resize(uint64_t size);
  // Copies the part of `range` that no mapping has covered before.
  void fill(replication::Range range);
  // Copies what a call has put into the real file.
  void refresh(replication::Range range);
  void store(uint64_t offset, const void* bytes, size_t size);

  // The group of all who map it.
  std::shared_ptr<Group> group() {
    const std::lock_guard lock(mutex_);
    return group_.lock();
  }
  void move_to(const std::shared_ptr<Group>& group) {
    const std::lock_guard lock(mutex_);
    group_ = group;
  }
  bool is_in(const Group& other) { return group().get() == &other; }

  const FileId id;
  const std::string name;
  std::unique_ptr<HeldFile> held;

 private:
  friend class HeldFile;

  void add_shadows(unsigned count);
  // Its group has diverged, so nothing that it has stored is to be trusted.
  bool is_discarded();
  void copy(replication::Range range);

  std::mutex mutex_;
  std::weak_ptr<Group> group_;
  std::recursive_mutex contents_mutex_;  // the patrol reads a held file without the token
  Descriptor real_;
  std::vector<Descriptor> shadows_;
  uint64_t size_ = 0;
  std::map<uint64_t, uint64_t> filled_;  // start to end
};

class Shadows {
 public:
  std::shared_ptr<SharedObject> find(FileId id);
  void add(const std::shared_ptr<SharedObject>& object);

  // Set by the one thread that is looking for an object's group, or merging into it.
  std::atomic<bool> joining = false;

 private:
  std::mutex mutex_;
  std::map<FileId, std::weak_ptr<SharedObject>> objects_;
  size_t next_sweep_ = 64;
};

}  // namespace mvee
