#include "ghumvee/handlers/load.h"

#include <bit>

#include "ghumvee/arch/processor.h"
#include "ghumvee/base/random.h"
#include "ghumvee/handlers/load_move.h"
#include "ghumvee/handlers/load_survey.h"
#include "ghumvee/handlers/mapped_code.h"
#include "ghumvee/process/peer.h"
#include "ghumvee/process/room.h"
#include "loader/plan/twins.h"
#include "syncagents/protocol/agent.h"

namespace mvee {
namespace {

using replication::kPageSize;

constexpr uint64_t kFirstStackSize = 128 * 1024;  // beyond its contents, as the kernel gives

uint64_t alignment_of(const Code& code) {
  uint64_t alignment = kPageSize;
  for (const image::Segment& segment : code.object->layout().segments) {
    if (std::has_single_bit(segment.alignment)) {
      alignment = std::clamp(segment.alignment, alignment, replication::kGiB);
    }
  }
  return alignment;
}

class Loader {
 public:
  Loader(Thread& thread, const std::shared_ptr<const Code>& executable, bool has_builds)
      : thread_(thread),
        space_(thread.space()),
        has_builds_(has_builds),
        starts_(survey_variants(thread, executable, has_builds)) {}

  loader::StartInfo load() {
    if (Origin* origin = thread_.run.origin) {
      leaders_places_ = origin->adopt_start(thread_, starts_[0].info);
    }
    while (!plan()) {
    }
    for (const VariantStart& start : starts_) {
      if (has_builds_) space_.builds.push_back({start.executable, start.code});
    }
    std::vector<loader::StartInfo> infos;
    infos.reserve(thread_.size());
    for (unsigned variant = 0; variant < thread_.size(); ++variant)
      infos.push_back(final_info(variant));
    const std::vector<uint64_t> paddings = loader::even_out_stacks(
        infos, space_.places.stack_padding, leader_map().is_scattered(), secret_random);
    const uint64_t room = stack_room();
    for (unsigned variant = 0; variant < thread_.size(); ++variant) {
      const loader::StackImage stack =
          build_stack(infos[variant], stack_top_in(variant), paddings[variant]);
      move_variant(thread_, variant, starts_[variant], stack, room);
    }
    register_images();
    return starts_[0].info;
  }

 private:
  [[nodiscard]] const replication::AddressMap& leader_map() const {
    return thread_.run.variants[0].map;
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
    for (const VariantStart& start : starts_) {
      alignment = std::max(alignment, alignment_of(*start.code));
      largest = std::max(largest, extent(start.before.executable).size());
    }
    const bool executable_stack = std::ranges::any_of(starts_, [](const VariantStart& start) {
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
    VariantStart& start = starts_[variant];
    const uint64_t top = stack_top_in(variant);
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

  [[nodiscard]] uint64_t stack_top_in(unsigned variant) const {
    return thread_.run.variants[variant].map.address_of(space_.places.stack_top);
  }

  [[nodiscard]] uint64_t interpreter_in(unsigned variant) const {
    return thread_.run.translate(space_.interpreter.start, variant);
  }

  [[nodiscard]] loader::StartInfo final_info(unsigned variant) const {
    const VariantStart& start = starts_[variant];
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

  // Precondition: the leader has not been moved.
  [[nodiscard]] uint64_t stack_room() const {
    const uint64_t start = starts_[0].before.stack.range.start;
    return std::min(replication::align_down(thread_.leader().registers.sp() - start),
                    kFirstStackSize);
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

  static std::vector<CodeMapping> code_in(const LoadedImage& image, uint64_t start,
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
      const VariantStart& start = starts_[variant];
      for (const CodeMapping& part :
           code_in(start.before.executable, start.executable.start, start.code)) {
        patch_code(thread_, variant, part);
      }
    }
    const KernelLayout& leader = starts_[0].before;
    for (CodeMapping& part : code_in(leader.executable, space_.executable.start, starts_[0].code)) {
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
  bool has_builds_;
  std::vector<VariantStart> starts_;
  std::optional<loader::Places> leaders_places_;  // on a node
};

}  // namespace

bool is_movable(const Code& executable) {
  return executable.object->layout().is_position_independent;
}

loader::StartInfo load_program(Thread& thread, const std::shared_ptr<const Code>& executable,
                               bool has_builds) {
  return Loader(thread, executable, has_builds).load();
}

}  // namespace mvee
