#include "ghumvee/handlers/load.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstring>

#include "ghumvee/arch/processor.h"
#include "ghumvee/base/random.h"
#include "ghumvee/handlers/environments.h"
#include "ghumvee/handlers/mapped_code.h"
#include "ghumvee/process/fast_path.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/room.h"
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

// One variant, as its exec has left it.
struct Start {
  std::shared_ptr<const Code> code;
  KernelLayout before;
  loader::StartInfo info;  // the leader's, but for what describes a build or an environment
  // Where its own kernel, or the leader's, had put the images that `info` refers to.
  uint64_t described_executable = 0;
  uint64_t described_interpreter = 0;
  Range executable;  // from now on
};

class Loader {
 public:
  Loader(Thread& thread, std::shared_ptr<const Code> executable, bool has_builds)
      : thread_(thread),
        space_(thread.space()),
        executable_(std::move(executable)),
        has_builds_(has_builds) {}

  loader::StartInfo load() {
    for (unsigned variant = 0; variant < thread_.size(); ++variant) survey(variant);
    choose_environments();
    if (Origin* origin = thread_.run.origin) {
      leaders_places_ = origin->adopt_start(thread_, starts_[0].info);
    }
    while (!plan()) {
    }
    for (const Start& start : starts_) {
      if (has_builds_) space_.builds.push_back({start.executable, start.code});
    }
    std::vector<loader::StartInfo> infos;
    infos.reserve(thread_.size());
    for (unsigned variant = 0; variant < thread_.size(); ++variant)
      infos.push_back(final_info(variant));
    const std::vector<uint64_t> paddings = loader::even_out_stacks(
        infos, space_.places.stack_padding, leader_map().is_scattered(), secret_random);
    for (unsigned variant = 0; variant < thread_.size(); ++variant) {
      move_variant(variant, infos[variant], paddings[variant]);
    }
    register_images();
    return starts_[0].info;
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

  [[nodiscard]] const replication::AddressMap& leader_map() const {
    return thread_.run.variants[0].map;
  }

  [[nodiscard]] Start read_start(unsigned variant, std::shared_ptr<const Code> code) const {
    const Memory memory = thread_.task(variant).memory();
    std::vector<Mapping> mappings = memory.mappings();
    const auto holding = [&](uint64_t address) {
      const auto found = std::ranges::find_if(
          mappings, [&](const Mapping& mapping) { return mapping.range.contains(address); });
      if (found == mappings.end()) fail("its entry point or its stack is not mapped");
      return *found;
    };
    const uint64_t pointer = thread_.task(variant).registers.sp();
    std::vector<uint8_t> stack(holding(pointer).range.end - pointer);
    if (!memory.read(pointer, stack.data(), stack.size())) {
      fail("its memory cannot be read; is process_vm_readv forbidden here?");
    }
    std::optional<loader::StartInfo> info = loader::parse_stack(stack, pointer);
    if (!info) fail("its start-up stack has an unknown form");

    const FileId executable = holding(info->get(AT_ENTRY)).file;
    Start start{std::move(code), sort_mappings(std::move(mappings), executable), std::move(*info)};
    start.described_executable = extent(start.before.executable).start;
    start.described_interpreter = extent(start.before.interpreter).start;
    return start;
  }

  [[nodiscard]] Start read_build(unsigned variant) const {
    const std::string link = fmt::format("/proc/{}/exe", thread_.process->pids[variant]);
    auto code = thread_.run.code.get(Descriptor(open(link.c_str(), O_RDONLY | O_CLOEXEC)));
    if (!code) fail(fmt::format("variant {}'s build cannot be read", variant));
    Start start = read_start(variant, std::move(code));
    const loader::StartInfo own = std::exchange(start.info, starts_[0].info);
    for (const uint64_t type : {AT_PHDR, AT_PHNUM, AT_ENTRY, AT_BASE})
      start.info.set(type, own.get(type));
    if (!is_same_image(starts_[0].before.interpreter, start.before.interpreter)) {
      throw Failure(
          fmt::format("cannot run {} as variant {}: the builds must all be static, or all use "
                      "the same dynamic linker",
                      read_link(link), variant),
          kExitCannotExecute);
    }
    return start;
  }

  void survey(unsigned variant) {
    if (variant == 0) return starts_.push_back(read_start(0, executable_));
    if (has_builds_) return starts_.push_back(read_build(variant));
    const KernelLayout& leader = starts_[0].before;
    Start start = starts_[0];
    start.before =
        sort_mappings(thread_.task(variant).memory().mappings(), leader.executable.front().file);
    if (!is_same_image(leader.executable, start.before.executable) ||
        !is_same_image(leader.interpreter, start.before.interpreter)) {
      fail("it or its interpreter is not the same file in all variants");
    }
    starts_.push_back(std::move(start));
  }

  void choose_environments() {
    std::vector<Environment> passed = std::exchange(thread_.process->environments, {});
    for (unsigned variant = 0; variant < thread_.size(); ++variant) {
      Environment& own = starts_[variant].info.environment;
      if (thread_.process->is_first_program) {
        own = first_environment(thread_.run.settings, variant, std::move(own));
      } else if (!passed.empty()) {
        own = std::move(passed[variant]);
      }
    }
  }

  // The leader's address for an image.
  uint64_t place_image(uint64_t size, uint64_t alignment) {
    return Room(thread_, true).place(size, alignment, [](uint64_t address) {
      return static_cast<int64_t>(address);
    });
  }

  // False if something would land on something else, such as what the kernel has put there.
  bool plan() {
    const KernelLayout& leader = starts_[0].before;
    const replication::AddressMap& map = leader_map();
    uint64_t alignment = kPageSize;
    uint64_t largest = 0;
    for (const Start& start : starts_) {
      alignment = std::max(alignment, alignment_of(*start.code));
      largest = std::max(largest, extent(start.before.executable).size());
    }
    const bool executable_stack = std::ranges::any_of(starts_, [](const Start& start) {
      return (start.before.stack.protection & PROT_EXEC) != 0;
    });
    loader::Places& places = space_.places =
        loader::draw_places(alignment, executable_stack, secret_random);
    if (leaders_places_) {
      places = *std::exchange(leaders_places_, std::nullopt);
      places.executable = replication::align_down(places.executable, alignment);
    }
    if (thread_.run.settings.match_hashes) space_.places = loader::fit_twins(places);
    if (map.is_scattered()) loader::make_way_for_cells(places, secret_random);
    space_.code_room = replication::Allocator(map.at(places.code));
    space_.mapped_room = replication::Allocator(map.at(places.mapped));

    const uint64_t home = map.is_scattered() ? place_image(largest + alignment, alignment)
                                             : map.at(places.executable);
    space_.interpreter = extent(leader.interpreter);
    if (starts_[0].info.get(AT_BASE) != 0) {
      const uint64_t size = space_.interpreter.size();
      space_.interpreter = Range{0, size}.shifted(place_image(size, kPageSize));
      if (space_.interpreter.overlaps({home, home + largest + alignment})) return false;
    }
    for (unsigned variant = 0; variant < thread_.size(); ++variant) {
      if (!plan_variant(variant, home)) return false;
    }
    space_.executable = starts_[0].executable;
    return true;
  }

  bool plan_variant(unsigned variant, uint64_t home) {
    Start& start = starts_[variant];
    const uint64_t top = thread_.run.variants[variant].map.address_of(space_.places.stack_top);
    const uint64_t pointer = build_stack(start.info, top, space_.places.stack_padding).pointer;
    std::vector<Range> targets{{pointer - 2 * kFirstStackSize, top}};
    start.executable = extent(start.before.executable);
    if (is_movable(*start.code)) {
      const uint64_t within = start.described_executable % alignment_of(*start.code);
      start.executable =
          Range{0, start.executable.size()}.shifted(thread_.run.translate(home, variant) + within);
      targets.push_back(start.executable);
    }
    if (start.info.get(AT_BASE) != 0) {
      targets.push_back(Range{0, space_.interpreter.size()}.shifted(interpreter_in(variant)));
    }
    return std::ranges::none_of(start.before.all, [&](const Mapping& mapping) {
      return std::ranges::any_of(targets,
                                 [&](Range target) { return mapping.range.overlaps(target); });
    });
  }

  [[nodiscard]] uint64_t interpreter_in(unsigned variant) const {
    return thread_.run.translate(space_.interpreter.start, variant);
  }

  [[nodiscard]] loader::StartInfo final_info(unsigned variant) const {
    const Start& start = starts_[variant];
    const loader::Runtime& runtime = thread_.task(variant).runtime();
    loader::StartInfo info = start.info;
    for (const uint64_t type : {AT_PHDR, AT_ENTRY}) {
      info.set(type, info.get(type) - start.described_executable + start.executable.start);
    }
    if (info.get(AT_BASE) != 0) {
      info.set(AT_BASE, info.get(AT_BASE) - start.described_interpreter + interpreter_in(variant));
    }
    info.set(AT_HWCAP, info.get(AT_HWCAP) & kShownCapabilities);
    info.set(AT_HWCAP2, info.get(AT_HWCAP2) & kShownCapabilities2);
    info.set(AT_SYSINFO_EHDR, runtime.vdso());
    if (space_.thread_mode != ThreadMode::Serial) {
      info.auxiliary.push_back({MVEE_AT_AGENT, runtime.agent()});
    }
    return info;
  }

  // Until the stub's page is there, its first instructions stand in for those at the entry point.
  void install_stub(Task& task) const {
    constexpr size_t kBorrowed = 16;
    const uint64_t borrowed = replication::align_down(task.registers.pc(), kBorrowed);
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

  // A kernel that seals its vDSO in place leaves it there.
  static void drop_obsolete(Task& task, const KernelLayout& before) {
    if (!syscalls::abi::kNative.needs_restorer) {
      // The kernel makes signal handlers return to it, and follows it when it moves.
      for (const Mapping& vdso : before.all) {
        if (vdso.name != "[vdso]") continue;
        task.call(SYS_mremap, {vdso.range.start, vdso.range.size(), vdso.range.size(),
                               MREMAP_MAYMOVE | MREMAP_FIXED, task.runtime().kernel_vdso()});
      }
    }
    for (const Range& range : before.obsolete) task.call(SYS_munmap, {range.start, range.size()});
  }

  void move_variant(unsigned variant, const loader::StartInfo& info, uint64_t padding) {
    Task& task = thread_.task(variant);
    const KernelLayout& before = starts_[variant].before;
    const replication::AddressMap& map = thread_.run.variants[variant].map;

    install_stub(task);
    drop_obsolete(task, before);  // some of it may lie in a hole of an image
    const uint64_t executable_moved =
        move_image(task, before.executable, starts_[variant].executable.start);
    const uint64_t interpreter_moved =
        move_image(task, before.interpreter, interpreter_in(variant));

    const uint64_t top = map.address_of(space_.places.stack_top);
    const loader::StackImage stack = build_stack(info, top, padding);
    const uint64_t bottom = replication::align_down(stack.pointer) - first_stack_size();
    require(task, "map its stack", SYS_mmap,
            {bottom, top - bottom, static_cast<uint64_t>(before.stack.protection),
             kFreshMapping | MAP_GROWSDOWN | MAP_STACK});
    task.memory().write(stack.pointer, stack.bytes.data(), stack.bytes.size());

    const loader::Places places =
        map.is_scattered() ? loader::draw_places(kPageSize, false, secret_random) : space_.places;
    const Range heap = map.at(places.heap);
    space_.block->private_memory[variant] = {
        heap, replication::Allocator(map.at(places.private_mappings),
                                     map.is_scattered() ? secret_random() | 1 : 0)};
    // This kernel forgets that at an exec.
    if (!kCanAlwaysTrapCounter) task.call(SYS_prctl, {PR_SET_TSC, PR_TSC_SIGSEGV});
    describe_to_kernel(task, before.executable, executable_moved, heap, stack);
    if (thread_.run.origin != nullptr || (variant != 0 && !thread_.process->is_first_program)) {
      name_follower(task);
    }

    Registers& registers = task.registers;
    registers.pc() += before.interpreter.empty() ? executable_moved : interpreter_moved;
    registers.sp() = stack.pointer;
    registers.set_ipmon_base(monitor_gs(thread_, variant));
    registers.set_result(0);
    registers.leave_call();
  }

  [[nodiscard]] uint64_t first_stack_size() const {
    const uint64_t used = starts_[0].before.stack.range.end - leader_pointer_;
    const uint64_t free = replication::align_down(starts_[0].before.stack.range.size() - used);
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
    const std::string& path = starts_[0].info.pointees[AT_EXECFN];
    const std::string name = path.substr(path.rfind('/') + 1, 15);
    task.memory().write(task.runtime().scratch(), name.c_str(), name.size() + 1);
    task.call(SYS_prctl, {PR_SET_NAME, task.runtime().scratch()});
  }

  [[nodiscard]] std::shared_ptr<const Code> open_interpreter() const {
    if (starts_[0].before.interpreter.empty()) return nullptr;
    const Mapping& first = starts_[0].before.interpreter.front();
    const Descriptor file(open(first.name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || status.st_ino != first.file.inode)
      return nullptr;
    return thread_.run.code.get(file);
  }

  static std::vector<CodeMapping> code_in(const Image& image, uint64_t start,
                                          const std::shared_ptr<const Code>& code) {
    std::vector<CodeMapping> found;
    for (const Mapping& part : image) {
      if (!code || (part.protection & PROT_EXEC) == 0 || part.file.inode == 0) continue;
      found.push_back({part.range.shifted(start - extent(image).start), part.offset, code,
                       part.name, (part.protection & PROT_WRITE) != 0});
    }
    return found;
  }

  void register_images() {
    for (unsigned variant = 0; has_builds_ && variant < thread_.size(); ++variant) {
      const Start& start = starts_[variant];
      for (const CodeMapping& part :
           code_in(start.before.executable, start.executable.start, start.code)) {
        patch_code(thread_, variant, part);
      }
    }
    const KernelLayout& leader = starts_[0].before;
    for (CodeMapping& part : code_in(leader.executable, space_.executable.start, executable_)) {
      part.was_writable |= has_builds_;  // a follower has other code at its sites
      register_code(thread_, part);
    }
    for (const CodeMapping& part :
         code_in(leader.interpreter, space_.interpreter.start, open_interpreter())) {
      register_code(thread_, part);
    }
  }

  Thread& thread_;
  AddressSpace& space_;
  std::shared_ptr<const Code> executable_;
  bool has_builds_;
  uint64_t leader_pointer_ = thread_.leader().registers.sp();
  std::vector<Start> starts_;
  std::optional<loader::Places> leaders_places_;  // on a node
};

}  // namespace

bool is_movable(const Code& executable) {
  Elf64_Ehdr header;
  std::memcpy(&header, executable.object->bytes().data(), sizeof header);
  return header.e_type == ET_DYN;
}

loader::StartInfo load_program(Thread& thread, const std::shared_ptr<const Code>& executable,
                               bool has_builds) {
  return Loader(thread, executable, has_builds).load();
}

}  // namespace mvee
