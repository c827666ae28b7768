// An object in zeroed memory that other processes can be given to map.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <new>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"

namespace mvee {

// How the name of each memfd of the monitor's begins. The program cannot use a file of such a name.
inline constexpr const char* kOwnMemoryPrefix = "mvee:";

template <class T>
class SharedMemory {
 public:
  // Without `shareable`, or if no file of that size can be had, the memory is the monitor's alone.
  explicit SharedMemory(bool shareable, size_t size = sizeof(T)) : size_(size) {
    if (shareable) file_ = Descriptor(memfd_create("mvee:block", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    // The seal keeps a variant from making the monitor fault.
    if (file_ && (ftruncate(file_.get(), static_cast<off_t>(size)) != 0 ||
                  fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0)) {
      file_ = {};
    }
    const int flags = file_ ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, file_.get(), 0);
    if (memory == MAP_FAILED) throw Failure("cannot map memory: " + error_text(errno));
    object_ = new (memory) T;
  }
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory() { munmap(object_, size_); }

  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  [[nodiscard]] const Descriptor& file() const { return file_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  Descriptor file_;
  size_t size_;
  T* object_;
};

}  // namespace mvee
