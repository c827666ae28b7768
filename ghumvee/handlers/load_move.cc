#include "ghumvee/handlers/load_move.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "ghumvee/arch/processor.h"
#include "ghumvee/base/random.h"
#include "ghumvee/process/hidden_memory.h"
#include "replication/results.h"

namespace mvee {
namespace {

using replication::kFreshMapping;
using replication::kPageSize;
using replication::kReadWrite;

class Mover {
 public:
  Mover(Thread& thread, unsigned variant)
      : thread_(thread), variant_(variant), task_(thread.task(variant)) {}

  void move(const VariantStart& start, const loader::StackImage& stack, uint64_t stack_room) {
    AddressSpace& space = thread_.space();
    const KernelLayout& before = start.before;
    const replication::AddressMap& map = thread_.run.variants[variant_].map;

    install_stub();
    drop_obsolete(before);  // some of it may lie in a hole of an image
    const uint64_t executable_moved = move_image(before.executable, start.executable.start);
    const uint64_t interpreter_moved =
        move_image(before.interpreter, thread_.run.translate(space.interpreter.start, variant_));

    const uint64_t top = map.address_of(space.places.stack_top);
    const uint64_t bottom = replication::align_down(stack.pointer) - stack_room;
    require("map its stack", SYS_mmap,
            {bottom, top - bottom, static_cast<uint64_t>(before.stack.protection),
             kFreshMapping | MAP_GROWSDOWN | MAP_STACK});
    task_.memory().write(stack.pointer, stack.bytes.data(), stack.bytes.size());

    const loader::Places places =
        map.is_scattered() ? loader::draw_places(kPageSize, false, secret_random) : space.places;
    const Range heap = map.at(places.heap);
    space.block->private_memory[variant_] = {
        heap, replication::Allocator(map.at(places.private_mappings),
                                     map.is_scattered() ? secret_random() | 1 : 0)};
    // This kernel forgets that at an exec.
    if (!kCanAlwaysTrapCounter) task_.call(SYS_prctl, {PR_SET_TSC, PR_TSC_SIGSEGV});
    describe_to_kernel(before.executable, executable_moved, heap, stack);
    if (thread_.run.origin != nullptr || (variant_ != 0 && !thread_.process->is_first_program)) {
      name_follower(start.info);
    }

    Registers& registers = task_.registers;
    registers.pc() += before.interpreter.empty() ? executable_moved : interpreter_moved;
    registers.sp() = stack.pointer;
    registers.set_ipmon_base(monitor_gs(thread_, variant_));
    registers.set_result(0);
    registers.leave_call();
  }

 private:
  void require(const char* action, uint64_t number, const syscalls::Arguments& args) const {
    const int64_t result = task_.call(number, args);
    if (replication::is_error(result)) {
      fail_to_load(thread_,
                   fmt::format("cannot {}: {}", action, error_text(static_cast<int>(-result))));
    }
  }

  // Until the stub's page is there, its first instructions stand in for those at the entry point.
  void install_stub() const {
    constexpr size_t kBorrowed = 16;
    const uint64_t borrowed = replication::align_down(task_.registers.pc(), kBorrowed);
    const auto original = task_.memory().get<std::array<uint8_t, kBorrowed>>(borrowed);
    if (!original) fail_to_load(thread_, "its entry point cannot be read; is the file truncated?");
    const std::span<const uint8_t> page = loader::stub_image();
    task_.patch(borrowed, page.subspan(STUB_BASE, kBorrowed));
    task_.use_stub_copy(borrowed);
    const uint64_t base = task_.runtime().base;
    require("map the vDSO", SYS_mmap, {base, 2 * kPageSize, kReadWrite, kFreshMapping});
    task_.memory().write(base, page.data(), page.size());
    require("protect the vDSO", SYS_mprotect, {base, kPageSize, PROT_READ | PROT_EXEC});
    task_.use_stub_copy(std::nullopt);
    task_.patch(borrowed, *original);
  }

  // Returns the distance.
  [[nodiscard]] uint64_t move_image(const LoadedImage& image, uint64_t to) const {
    const uint64_t distance = to - extent(image).start;
    const Range whole = extent(image);
    // Since Linux 6.17 one call moves several mappings. Before, it fails and changes nothing.
    if (distance == 0 || task_.call(SYS_mremap, {whole.start, whole.size(), whole.size(),
                                                 MREMAP_MAYMOVE | MREMAP_FIXED, to}) >= 0) {
      return distance;
    }
    for (const Mapping& part : image) {
      require("move its image", SYS_mremap,
              {part.range.start, part.range.size(), part.range.size(),
               MREMAP_MAYMOVE | MREMAP_FIXED, part.range.start + distance});
    }
    return distance;
  }

  // A kernel that seals its vDSO in place leaves it there.
  void drop_obsolete(const KernelLayout& before) const {
    if (!syscalls::abi::kNative.needs_restorer) {
      // The kernel makes signal handlers return to it, and follows it when it moves.
      for (const Mapping& vdso : before.all) {
        if (vdso.name != "[vdso]") continue;
        task_.call(SYS_mremap, {vdso.range.start, vdso.range.size(), vdso.range.size(),
                                MREMAP_MAYMOVE | MREMAP_FIXED, task_.runtime().kernel_vdso()});
      }
    }
    for (const Range& range : before.obsolete) task_.call(SYS_munmap, {range.start, range.size()});
  }

  void describe_to_kernel(const LoadedImage& executable, uint64_t moved, Range heap,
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
    task_.memory().put(task_.runtime().scratch(), description);
    require("use PR_SET_MM_MAP, which needs CONFIG_CHECKPOINT_RESTORE", SYS_prctl,
            {PR_SET_MM, PR_SET_MM_MAP, task_.runtime().scratch(), sizeof description});
  }

  void name_follower(const loader::StartInfo& info) const {
    const auto found = info.pointees.find(AT_EXECFN);
    const std::string path = found == info.pointees.end() ? "" : found->second;
    const std::string name = path.substr(path.rfind('/') + 1, 15);
    task_.memory().write(task_.runtime().scratch(), name.c_str(), name.size() + 1);
    task_.call(SYS_prctl, {PR_SET_NAME, task_.runtime().scratch()});
  }

  Thread& thread_;
  unsigned variant_;
  Task& task_;
};

}  // namespace

void move_variant(Thread& thread, unsigned variant, const VariantStart& start,
                  const loader::StackImage& stack, uint64_t stack_room) {
  Mover(thread, variant).move(start, stack, stack_room);
}

}  // namespace mvee
