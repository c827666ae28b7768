// A task's memory, as the kernel would see it in one of the task's calls.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ghumvee/base/files.h"
#include "replication/address_map.h"

namespace mvee {

// One line of /proc/PID/maps.
struct Mapping {
  replication::Range range;
  int protection = 0;
  bool shared = false;
  uint64_t offset = 0;
  FileId file;
  std::string name;
};

class Memory {
 public:
  // `leader` is the task whose descriptors the calls refer to.
  explicit Memory(pid_t tid, pid_t leader = 0) : tid_(tid), leader_(leader == 0 ? tid : leader) {}

  // These stop at the first fault, and say how far they came.
  size_t read_some(uint64_t address, void* out, size_t size) const;
  size_t write_some(uint64_t address, const void* from, size_t size) const;

  bool read(uint64_t address, void* out, size_t size) const {
    return read_some(address, out, size) == size;
  }
  bool write(uint64_t address, const void* from, size_t size) const {
    return write_some(address, from, size) == size;
  }
  // Within this task.
  bool move(uint64_t to, uint64_t from, uint64_t size) const;  // NOLINT(modernize-use-nodiscard)
  template <class T>
  [[nodiscard]] std::optional<T> get(uint64_t address) const {
    T value;
    return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
  template <class T>
  bool put(uint64_t address, const T& value) const {
    return write(address, &value, sizeof value);
  }

  // `limit` if the string does not end before that, and -1 on a fault.
  [[nodiscard]] int64_t string_length(uint64_t address, size_t limit) const;
  [[nodiscard]] std::vector<Mapping> mappings() const;

  // What the codec must know about the kernel to tell how much of a buffer it would read.
  [[nodiscard]] uint64_t descriptor_table_size() const;
  static bool rejects_write_of(uint64_t count);

 private:
  pid_t tid_;
  pid_t leader_;
};

}  // namespace mvee
