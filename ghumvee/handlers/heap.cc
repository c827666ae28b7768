#include "ghumvee/handlers/heap.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "ghumvee/base/random.h"
#include "ghumvee/image/named_functions.h"
#include "ghumvee/process/room.h"
#include "loader/heap/image.h"

namespace mvee {
namespace {

using replication::kPageSize;

struct Diversion {
  std::string_view from;
  std::string_view to;
};

// operator new, strdup, reallocarray and the rest call these.
constexpr Diversion kDiversions[] = {
    {"malloc", "heap_malloc"},
    {"free", "heap_free"},
    {"calloc", "heap_calloc"},
    {"realloc", "heap_realloc"},
    {"memalign", "heap_memalign"},
    {"aligned_alloc", "heap_memalign"},
    {"posix_memalign", "heap_posix_memalign"},
    {"valloc", "heap_valloc"},
    {"pvalloc", "heap_pvalloc"},
    {"malloc_usable_size", "heap_malloc_usable_size"},
};

const std::shared_ptr<const Code>& heap_code() {
  static const std::shared_ptr<const Code> kCode = [] {
    auto code = std::make_shared<Code>();
    code->object = image::Object::from_bytes({heap::image().begin(), heap::image().end()});
    return code;
  }();
  return kCode;
}

void map_heap(Thread& thread) {
  const std::vector<image::Segment>& segments = heap_code()->object->layout().segments;
  const image::Bytes text = segments.front().bytes;
  const uint64_t size = segments.back().address + segments.back().memory_size;
  const auto map_in = [&](unsigned variant, uint64_t address) {
    return thread.task(variant).call(
        SYS_mmap, {address, size, replication::kReadWrite, replication::kFreshMapping});
  };
  const int64_t placed =
      Room(thread, true).place(size, kPageSize, [&](uint64_t at) { return map_in(0, at); });
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    Task& task = thread.task(variant);
    const uint64_t base = thread.run.translate(placed, variant);
    const heap::Config config{.seed = secret_random(), .variant = variant};
    if (placed < 0 || (variant != 0 && map_in(variant, base) < 0) ||
        !task.memory().write(base, text.data(), text.size()) ||
        !task.memory().put(base + heap::kVariablesOffset, config) ||
        task.call(SYS_mprotect, {base, heap::kVariablesOffset, PROT_READ | PROT_EXEC}) != 0) {
      throw Failure("there is no room for the heap of " + thread.process->path);
    }
  }
  AddressSpace& space = thread.space();
  space.heap_code = Range{0, heap::kVariablesOffset}.shifted(placed);
  space.code[space.heap_code.end] = {space.heap_code, 0, heap_code(), "[mvee heap]"};
}

class Diverter {
 public:
  Diverter(Thread& thread, unsigned variant, const CodeMapping& mapping)
      : thread_(thread),
        variant_(variant),
        mapping_(mapping),
        object_(*mapping.code->object),
        is_static_(thread.space().interpreter.size() == 0 &&
                   thread.space().image_of(variant).contains(mapping.range.start) &&
                   exported_functions(object_, "__tls_get_addr").empty()) {}

  void run() {
    const bool is_glibc = is_static_ ? has("_int_malloc") : has("gnu_get_libc_version");
    if (is_glibc) {
      divert();
    } else if (is_static_ && has("malloc")) {
      report_gap("it has an allocator of its own");
    } else if (is_static_) {
      report_gap("it is linked statically, and no symbol names glibc's allocator in it");
    } else if (has("malloc") || has("je_malloc") || has("mi_malloc") || has("tc_malloc") ||
               object_.layout().section(".go.buildinfo") != nullptr) {
      report_gap("it has an allocator of its own");
    }
  }

 private:
  [[nodiscard]] std::vector<image::Symbol> functions(std::string_view name) const {
    return is_static_ ? all_functions(object_, name) : exported_functions(object_, name);
  }
  [[nodiscard]] bool has(std::string_view name) const { return !functions(name).empty(); }

  // 0 if it lies in another mapping of the object.
  [[nodiscard]] uint64_t address_of(const image::Symbol& function) const {
    return mapping_.locate(function.address).value_or(0);
  }

  // A short function is usually followed by padding.
  [[nodiscard]] bool has_room(const image::Symbol& function) const {
    if (function.kind != image::SymbolKind::Function) return false;
    const uint64_t offset = object_.layout().file_offset_of(function.address).value_or(0);
    for (uint64_t at = function.size; at < sizeof(FarJump); ++at) {
      if (object_.function_at(offset + at)) return false;
    }
    return mapping_.range.contains(address_of(function), sizeof(FarJump));
  }

  void report_gap(const std::string& reason) const {
    if (thread_.size() == 1) return;
    thread_.report_gap("own-allocator", mapping_.path,
                       reason + ", so its blocks may lie alike in all variants");
  }

  // All or nothing, since a block must go back to the allocator that made it.
  void divert() {
    std::map<uint64_t, std::string_view> targets;
    for (const auto& [from, to] : kDiversions) {
      for (const image::Symbol& function : functions(from)) {
        if (address_of(function) == 0) continue;
        if (!has_room(function)) return report_gap(fmt::format("its {} cannot be replaced", from));
        targets[address_of(function)] = to;
      }
    }
    if (targets.empty()) return;
    if (thread_.space().heap_code.size() == 0) map_heap(thread_);
    Task& task = thread_.task(variant_);
    const uint64_t base = thread_.run.translate(thread_.space().heap_code.start, variant_);
    for (const auto& [address, name] : targets) {
      task.patch(address, jump_to(base + all_functions(*heap_code()->object, name).at(0).address));
    }
    // A second C library, from dlmopen, may be unloaded again.
    const uint64_t slot = base + heap::kVariablesOffset + offsetof(heap::Config, errno_location);
    for (const image::Symbol& function : functions("__errno_location")) {
      if (task.memory().get<uint64_t>(slot) == 0U) task.memory().put(slot, address_of(function));
    }
  }

  Thread& thread_;
  unsigned variant_;
  const CodeMapping& mapping_;
  const image::Object& object_;
  bool is_static_;  // a dynamic linker that is run as the program is not
};

}  // namespace

void divert_allocator(Thread& thread, unsigned variant, const CodeMapping& mapping) {
  Diverter(thread, variant, mapping).run();
}

}  // namespace mvee
