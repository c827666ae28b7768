#include "ghumvee/tracee/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace mvee {
namespace {

using replication::kPageSize;

template <class Transfer>
size_t transfer(Transfer function, pid_t tid, uint64_t address, const void* local, size_t size) {
  if (size == 0) return 0;
  const iovec here{const_cast<void*>(local), size};
  const iovec there{reinterpret_cast<void*>(address), size};
  return std::max<ssize_t>(function(tid, &here, 1, &there, 1, 0), 0);
}

uint64_t take_number(std::string_view& text, int base) {
  uint64_t value = 0;
  const char* end = std::from_chars(text.begin(), text.end(), value, base).ptr;
  text.remove_prefix(std::min<size_t>(end - text.begin() + 1, text.size()));
  return value;
}

Mapping parse_mapping(std::string_view line) {
  Mapping mapping;
  mapping.range.start = take_number(line, 16);
  mapping.range.end = take_number(line, 16);
  mapping.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                       (line[2] == 'x' ? PROT_EXEC : 0);
  mapping.shared = line[3] == 's';
  line.remove_prefix(5);
  mapping.offset = take_number(line, 16);
  const uint64_t major = take_number(line, 16);
  mapping.file.device = makedev(major, take_number(line, 16));
  mapping.file.inode = take_number(line, 10);
  mapping.name = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  return mapping;
}

}  // namespace

size_t Memory::read_some(uint64_t address, void* out, size_t size) const {
  auto* bytes = static_cast<uint8_t*>(out);
  size_t done = transfer(process_vm_readv, tid_, address, bytes, size);
  if (done == size || address + done < kPageSize) return done;
  // The processor, and so the kernel, can also read what is only writable or executable. Those
  // bytes must not leave unseen.
  for (const Mapping& mapping : mappings()) {
    if (done == size || !mapping.range.contains(address + done) || mapping.protection == 0)
      continue;
    const Descriptor file(open(fmt::format("/proc/{}/mem", tid_).c_str(), O_RDONLY | O_CLOEXEC));
    const size_t length = std::min(size - done, mapping.range.end - (address + done));
    done += std::max<ssize_t>(
        pread(file.get(), bytes + done, length, static_cast<off_t>(address + done)), 0);
  }
  return done;
}

size_t Memory::write_some(uint64_t address, const void* from, size_t size) const {
  return transfer(process_vm_writev, tid_, address, from, size);
}

bool Memory::move(uint64_t to, uint64_t from, uint64_t size) const {
  constexpr uint64_t kChunk = 256 * 1024;
  std::vector<uint8_t> bytes(std::min(size, kChunk));
  for (uint64_t done = 0; done < size; done += kChunk) {
    const size_t part = std::min(size - done, kChunk);
    if (!read(from + done, bytes.data(), part) || !write(to + done, bytes.data(), part))
      return false;
  }
  return true;
}

int64_t Memory::string_length(uint64_t address, size_t limit) const {
  std::array<char, kPageSize> page;
  for (size_t length = 0; length < limit;) {
    const size_t size = std::min(limit - length, kPageSize - (address + length) % kPageSize);
    if (!read(address + length, page.data(), size)) return -1;
    const size_t found = strnlen(page.data(), size);
    length += found;
    if (found < size) return static_cast<int64_t>(length);
  }
  return static_cast<int64_t>(limit);
}

uint64_t Memory::descriptor_table_size() const { return status_field(leader_, "FDSize", 10); }

bool Memory::rejects_write_of(uint64_t count) {
  const Descriptor null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  return syscall(SYS_write, null.get(), nullptr, count) < 0 && errno == EFAULT;
}

std::vector<Mapping> Memory::mappings() const {
  const std::string text = read_file(fmt::format("/proc/{}/maps", tid_));
  std::vector<Mapping> result;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos;
       start = end + 1) {
    result.push_back(parse_mapping(std::string_view(text).substr(start, end - start)));
  }
  return result;
}

}  // namespace mvee
