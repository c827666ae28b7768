#include "ghumvee/image/object.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>

#include "ghumvee/image/go_functions.h"
#include "syscalls/abi/layouts.h"

namespace mvee::image {
namespace {

void replace_lost_page(int number, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  auto* address = static_cast<char*>(info->si_addr);
  char* page = address - reinterpret_cast<uintptr_t>(address) % syscalls::abi::kPageSize;
  if (info->si_code != BUS_ADRERR || mmap(page, syscalls::abi::kPageSize, PROT_READ,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page) {
    (void)std::signal(number, SIG_DFL);
    (void)std::raise(number);
  }
  errno = saved_errno;
}

}  // namespace

std::shared_ptr<const Object> Object::open(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (start == MAP_FAILED) return nullptr;
  return create(std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); }),
                {static_cast<const uint8_t*>(start), size});
}

std::shared_ptr<const Object> Object::from_bytes(std::vector<uint8_t> bytes) {
  const auto storage = std::make_shared<const std::vector<uint8_t>>(std::move(bytes));
  return create(storage, *storage);
}

std::shared_ptr<const Object> Object::create(std::shared_ptr<const void> storage, Bytes bytes) {
  auto layout = read_elf_layout(bytes);
  if (!layout) return nullptr;
  return std::shared_ptr<const Object>(new Object(std::move(storage), bytes, std::move(*layout)));
}

Object::Object(std::shared_ptr<const void> storage, Bytes bytes, ElfLayout layout)
    : storage_(std::move(storage)), bytes_(bytes), layout_(std::move(layout)) {}

const FrameTable& Object::frames() const {
  return *frames_.get([this] { return std::make_unique<FrameTable>(layout_); });
}

const SymbolTable& Object::symbols() const {
  return symbols_.get([this] { return SymbolTable(layout_); });
}

std::optional<FileRange> Object::function_at(uint64_t file_offset) const {
  const auto address = layout_.address_of(file_offset);
  if (!address) return std::nullopt;
  const auto in_file = [&](uint64_t start, uint64_t size) -> std::optional<FileRange> {
    const uint64_t offset = file_offset - (*address - start);
    if (layout_.file_offset_of(start) != offset || offset > file_offset ||
        slice(bytes_, offset, size).empty()) {
      return std::nullopt;
    }
    return FileRange{offset, size};
  };

  if (const auto entry = frames().find(*address)) return in_file(entry->start, entry->size);
  auto symbol = go_function_containing(layout_, *address);
  if (!symbol) symbol = symbols().containing(*address);
  if (!symbol || symbol->kind == SymbolKind::Data) return std::nullopt;
  return in_file(symbol->address, symbol->size);
}

std::optional<uint64_t> Object::function_start(uint64_t file_offset) const {
  const auto function = function_at(file_offset);
  if (!function) return std::nullopt;
  return function->offset;
}

void survive_truncated_files() {
  struct sigaction action {};
  action.sa_sigaction = replace_lost_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace mvee::image
