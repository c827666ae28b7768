#include "ghumvee/handlers/load.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstring>

#include "ghumvee/base/random.h"
#include "ghumvee/handlers/handlers.h"
#include "ghumvee/process/fast_path.h"
#include "loader/plan/twins.h"
#include "replication/results.h"
#include "syncagents/protocol/agent.h"

namespace mvee {
namespace {

using replication::kFreshMapping;
using replication::kPageSize;
using replication::kReadWrite;

constexpr uint64_t kFirstStackSize = 128 * 1024;  // beyond its contents, as the kernel gives

using Image = std::vector<Mapping>;

Range extent(const Image& image) {
  return image.empty() ? Range{} : Range{image.front().range.start, image.back().range.end};
}

// What the kernel has put into a new address space.
struct KernelLayout {
  Image executable;
  Image interpreter;
  Mapping stack;
  std::vector<Range> obsolete;  // its stack, vDSO and clock data
  std::vector<Mapping> all;
};

KernelLayout sort_mappings(std::vector<Mapping> mappings, FileId executable) {
  KernelLayout layout;
  Image* image = &layout.executable;
  for (const Mapping& mapping : mappings) {
    if (mapping.range.start >= replication::kUserSpaceEnd) continue;
    if (mapping.name == "[stack]") layout.stack = mapping;
    if (mapping.name.starts_with('[') && mapping.name != "[heap]") {
      if (layout.obsolete.empty() || layout.obsolete.back().end != mapping.range.start) {
        layout.obsolete.push_back(mapping.range);
      }
      layout.obsolete.back().end = mapping.range.end;
      continue;
    }
    // Zero-filled memory belongs to the image before it.
    if (mapping.file.inode != 0) {
      image = mapping.file == executable ? &layout.executable : &layout.interpreter;
    }
    image->push_back(mapping);
  }
  layout.all = std::move(mappings);
  return layout;
}

bool is_same_image(const Image& a, const Image& b) {
  return std::ranges::equal(a, b, [](const Mapping& left, const Mapping& right) {
    return left.file == right.file && left.offset == right.offset &&
           left.range.size() == right.range.size();
  });
}

uint64_t alignment_of(const Code& code) {
  const std::span<const uint8_t> file = code.object->bytes();
  Elf64_Ehdr header;
  std::memcpy(&header, file.data(), sizeof header);
  uint64_t alignment = kPageSize;
  for (unsigned index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment;
    const uint64_t offset = header.e_phoff + index * sizeof segment;
    if (!Range{0, file.size()}.contains(offset, sizeof segment)) break;
    std::memcpy(&segment, &file[offset], sizeof segment);
    if (segment.p_type == PT_LOAD && std::has_single_bit(segment.p_align)) {
      alignment = std::clamp(segment.p_align, alignment, replication::kGiB);
    }
  }
  return alignment;
}

class Loader {
 public:
  Loader(Thread& thread, std::shared_ptr<const Code> executable)
      : thread_(thread), space_(thread.space()), executable_(std::move(executable)) {}

  loader::StartInfo load() {
    survey();
    while (!plan()) {
    }
    for (unsigned variant = 0; variant < thread_.size(); ++variant) move_variant(variant);
    register_image(before_[0].executable, space_.executable.start, executable_);
    register_image(before_[0].interpreter, space_.interpreter.start, open_interpreter());
    return info_;
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw Failure(fmt::format("cannot load {}: {}", thread_.process->path, reason));
  }

  void require(Task& task, const char* action, uint64_t number,
               const syscalls::Arguments& args) const {
    const int64_t result = task.call(number, args);
    if (replication::is_error(result)) {
      fail(fmt::format("cannot {}: {}", action, error_text(static_cast<int>(-result))));
    }
  }

  void survey() {
    const Memory memory = thread_.leader().memory();
    std::vector<Mapping> mappings = memory.mappings();
    const auto holding = [&](uint64_t address) {
      const auto found = std::ranges::find_if(
          mappings, [&](const Mapping& mapping) { return mapping.range.contains(address); });
      if (found == mappings.end()) fail("its entry point or its stack is not mapped");
      return *found;
    };
    const uint64_t pointer = thread_.leader().registers.rsp;
    std::vector<uint8_t> stack(holding(pointer).range.end - pointer);
    if (!memory.read(pointer, stack.data(), stack.size())) {
      fail("its memory cannot be read; is process_vm_readv forbidden here?");
    }
    std::optional<loader::StartInfo> info = loader::parse_stack(stack, pointer);
    if (!info) fail("its start-up stack has an unknown form");
    info_ = std::move(*info);

    const FileId executable = holding(info_.get(AT_ENTRY)).file;
    before_.push_back(sort_mappings(std::move(mappings), executable));
    for (unsigned variant = 1; variant < thread_.size(); ++variant) {
      before_.push_back(sort_mappings(thread_.task(variant).memory().mappings(), executable));
      if (!is_same_image(before_[0].executable, before_.back().executable) ||
          !is_same_image(before_[0].interpreter, before_.back().interpreter)) {
        fail("it or its interpreter is not the same file in all variants");
      }
    }
  }

  // False if something would land where the kernel has put something else.
  bool plan() {
    const KernelLayout& leader = before_[0];
    const replication::AddressMap& map = thread_.run.variants[0].map;
    const uint64_t alignment = alignment_of(*executable_);
    const bool executable_stack = (leader.stack.protection & PROT_EXEC) != 0;
    const loader::Places& places = space_.places =
        loader::draw_places(alignment, executable_stack, secret_random);
    if (thread_.run.settings.match_hashes) space_.places = loader::fit_twins(places);
    space_.code_room = replication::Allocator(map.at(places.code));
    space_.mapped_room = replication::Allocator(map.at(places.mapped));

    const loader::StackImage stack =
        build_stack(info_, map.at(places.stack_top), places.stack_padding);
    std::vector<Range> targets{{stack.pointer - 2 * kFirstStackSize, map.at(places.stack_top)}};
    space_.executable = extent(leader.executable);
    if (is_movable(*executable_)) {
      const uint64_t start = map.at(places.executable) + space_.executable.start % alignment;
      targets.push_back(space_.executable = {start, start + space_.executable.size()});
    }
    space_.interpreter = extent(leader.interpreter);
    if (info_.get(AT_BASE) != 0) {
      const uint64_t size = space_.interpreter.size();
      const auto start = static_cast<uint64_t>(space_.code_room.place(
          size, kPageSize, [](uint64_t address) { return static_cast<int64_t>(address); }));
      targets.push_back(space_.interpreter = {start, start + size});
    }
    for (unsigned variant = 0; variant < thread_.size(); ++variant) {
      for (const Range& target : targets) {
        const Range own =
            target.shifted(thread_.run.translate(target.start, variant) - target.start);
        const auto overlaps = [&](const Mapping& mapping) { return mapping.range.overlaps(own); };
        if (std::ranges::any_of(before_[variant].all, overlaps)) return false;
      }
    }
    return true;
  }

  // Until the stub's page is there, its first instructions stand in for those at the entry point.
  void install_stub(Task& task) const {
    constexpr size_t kBorrowed = 16;
    const uint64_t borrowed = replication::align_down(task.registers.rip, kBorrowed);
    const auto original = task.memory().get<std::array<uint8_t, kBorrowed>>(borrowed);
    if (!original) fail("its entry point cannot be read; is the file truncated?");
    const std::span<const uint8_t> page = loader::stub_image();
    task.patch(borrowed, page.subspan(STUB_BASE, kBorrowed));
    task.use_stub_copy(borrowed);
    const uint64_t base = task.runtime().base;
    require(task, "map the vDSO", SYS_mmap, {base, 2 * kPageSize, kReadWrite, kFreshMapping});
    task.memory().write(base, page.data(), page.size());
    require(task, "protect the vDSO", SYS_mprotect, {base, kPageSize, PROT_READ | PROT_EXEC});
    task.use_stub_copy(std::nullopt);
    task.patch(borrowed, *original);
  }

  // Returns the distance.
  uint64_t move_image(Task& task, const Image& image, uint64_t to) const {
    const uint64_t distance = to - extent(image).start;
    const Range whole = extent(image);
    // Since Linux 6.17 one call moves several mappings. Before, it fails and changes nothing.
    if (distance == 0 || task.call(SYS_mremap, {whole.start, whole.size(), whole.size(),
                                                MREMAP_MAYMOVE | MREMAP_FIXED, to}) >= 0) {
      return distance;
    }
    for (const Mapping& part : image) {
      require(task, "move its image", SYS_mremap,
              {part.range.start, part.range.size(), part.range.size(),
               MREMAP_MAYMOVE | MREMAP_FIXED, part.range.start + distance});
    }
    return distance;
  }

  void move_variant(unsigned variant) {
    Task& task = thread_.task(variant);
    const KernelLayout& before = before_[variant];
    const replication::AddressMap& map = thread_.run.variants[variant].map;
    const loader::Places& places = space_.places;
    const uint64_t executable = thread_.run.translate(space_.executable.start, variant);
    const uint64_t interpreter = thread_.run.translate(space_.interpreter.start, variant);

    install_stub(task);
    const uint64_t executable_moved = move_image(task, before.executable, executable);
    const uint64_t interpreter_moved = move_image(task, before.interpreter, interpreter);
    // A kernel that seals its vDSO in place leaves it unused.
    for (const Range& range : before.obsolete) task.call(SYS_munmap, {range.start, range.size()});

    loader::StartInfo info = info_;
    for (const uint64_t type : {AT_PHDR, AT_ENTRY}) {
      info.set(type, info.get(type) - extent(before_[0].executable).start + executable);
    }
    if (info.get(AT_BASE) != 0) {
      info.set(AT_BASE, info.get(AT_BASE) - extent(before_[0].interpreter).start + interpreter);
    }
    info.set(AT_SYSINFO_EHDR, task.runtime().vdso());
    if (space_.thread_mode != ThreadMode::Serial) {
      info.auxiliary.push_back({MVEE_AT_AGENT, task.runtime().agent()});
    }
    const uint64_t top = map.at(places.stack_top);
    const loader::StackImage stack = build_stack(info, top, places.stack_padding);
    const uint64_t bottom = replication::align_down(stack.pointer) - first_stack_size();
    require(task, "map its stack", SYS_mmap,
            {bottom, top - bottom, static_cast<uint64_t>(before.stack.protection),
             kFreshMapping | MAP_GROWSDOWN | MAP_STACK});
    task.memory().write(stack.pointer, stack.bytes.data(), stack.bytes.size());

    const Range heap = map.at(places.heap);
    space_.block->private_memory[variant] = {
        heap, replication::Allocator(map.at(places.private_mappings))};
    describe_to_kernel(task, before.executable, executable_moved, heap, stack);
    if (variant != 0 && !thread_.process->is_first_program) name_follower(task);

    Registers& registers = task.registers;
    registers.rip += before.interpreter.empty() ? executable_moved : interpreter_moved;
    registers.rsp = stack.pointer;
    registers.gs_base = monitor_gs(thread_, variant);
    registers.set_result(0);
    registers.leave_call();
  }

  [[nodiscard]] uint64_t first_stack_size() const {
    const uint64_t used = before_[0].stack.range.end - leader_pointer_;
    const uint64_t free = replication::align_down(before_[0].stack.range.size() - used);
    return std::min(free, kFirstStackSize);
  }

  void describe_to_kernel(Task& task, const Image& executable, uint64_t moved, Range heap,
                          const loader::StackImage& stack) const {
    Range code = extent(executable).shifted(moved);
    Range data{code.end, code.end};
    for (const Mapping& part : executable) {
      if ((part.protection & PROT_EXEC) != 0) code = part.range.shifted(moved);
      if ((part.protection & PROT_WRITE) != 0 && part.file.inode != 0)
        data = part.range.shifted(moved);
    }
    const prctl_mm_map description{
        .start_code = code.start,
        .end_code = code.end,
        .start_data = data.start,
        .end_data = data.end,
        .start_brk = heap.start,
        .brk = heap.start,
        .start_stack = stack.pointer,
        .arg_start = stack.arguments.start,
        .arg_end = stack.arguments.end,
        .env_start = stack.environment.start,
        .env_end = stack.environment.end,
        .auxv = reinterpret_cast<__u64*>(stack.auxiliary.start),
        .auxv_size = static_cast<uint32_t>(stack.auxiliary.size()),
        .exe_fd = UINT32_MAX,
    };
    task.memory().put(task.runtime().scratch(), description);
    require(task, "use PR_SET_MM_MAP, which needs CONFIG_CHECKPOINT_RESTORE", SYS_prctl,
            {PR_SET_MM, PR_SET_MM_MAP, task.runtime().scratch(), sizeof description});
  }

  void name_follower(Task& task) {
    const std::string& path = info_.pointees[AT_EXECFN];
    const std::string name = path.substr(path.rfind('/') + 1, 15);
    task.memory().write(task.runtime().scratch(), name.c_str(), name.size() + 1);
    task.call(SYS_prctl, {PR_SET_NAME, task.runtime().scratch()});
  }

  [[nodiscard]] std::shared_ptr<const Code> open_interpreter() const {
    if (before_[0].interpreter.empty()) return nullptr;
    const Mapping& first = before_[0].interpreter.front();
    const Descriptor file(open(first.name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || status.st_ino != first.file.inode)
      return nullptr;
    return thread_.run.code.get(file);
  }

  void register_image(const Image& image, uint64_t start, const std::shared_ptr<const Code>& code) {
    for (const Mapping& part : image) {
      if (!code || (part.protection & PROT_EXEC) == 0 || part.file.inode == 0) continue;
      register_code(thread_, {part.range.shifted(start - extent(image).start), part.offset, code,
                              part.name, (part.protection & PROT_WRITE) != 0});
    }
  }

  Thread& thread_;
  AddressSpace& space_;
  std::shared_ptr<const Code> executable_;
  uint64_t leader_pointer_ = thread_.leader().registers.rsp;
  loader::StartInfo info_;
  std::vector<KernelLayout> before_;
};

}  // namespace

bool is_movable(const Code& executable) {
  Elf64_Ehdr header;
  std::memcpy(&header, executable.object->bytes().data(), sizeof header);
  return header.e_type == ET_DYN;
}

loader::StartInfo load_program(Thread& thread, const std::shared_ptr<const Code>& executable) {
  return Loader(thread, executable).load();
}

}  // namespace mvee
