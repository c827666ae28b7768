#include "ghumvee/debug/variant_view.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include "ghumvee/image/instruction.h"
#include "ghumvee/image/rewriting.h"

namespace mvee {
namespace {

constexpr size_t kBacktraceWidth = 84;

std::shared_ptr<const image::Object> vdso_object() {
  static const auto kObject =
      image::Object::from_bytes({loader::stub_image().begin(), loader::stub_image().end()});
  return kObject;
}

}  // namespace

VariantView::VariantView(const Thread& thread, unsigned variant, image::Symbolizer& symbolizer)
    : thread_(thread),
      variant_(variant),
      symbolizer_(symbolizer),
      registers_(thread.program_registers(variant)) {
  const Task& task = thread.task(variant);
  space_.read = [memory = task.memory()](uint64_t address, std::span<uint8_t> buffer) {
    return memory.read(address, buffer.data(), buffer.size());
  };
  space_.original_address = [this](uint64_t address) { return original_address(address); };
  if (task.death()) return;
  read_mappings();

  if (const auto original = original_address(task.registers.pc())) registers_.pc() = *original;
  // A call in IP-MON should look like one that has trapped, which stands after its instruction.
  constexpr uint16_t kSyscall = 0x050f;
  if (task.runtime().in_ipmon(task.registers.pc()) &&
      task.memory().get<uint16_t>(registers_.pc()) == kSyscall) {
    registers_.pc() += kSyscallLength;
  }
}

uint64_t VariantView::in_leader(uint64_t address) const {
  return thread_.run.variants[variant_].map.translate(address, thread_.run.variants[0].map);
}

// The objects are those that the monitor opened when they were mapped, so a file that has since
// been replaced or removed does no harm.
void VariantView::read_mappings() {
  const Task& task = thread_.task(variant_);
  const std::vector<Mapping> mappings = task.memory().mappings();
  std::map<FileId, std::shared_ptr<const image::Object>> objects;
  const std::vector<Build>& builds = thread_.space().builds;
  for (const Mapping& mapping : mappings) {
    const CodeMapping* code = thread_.space().code_at(in_leader(mapping.range.start));
    if (mapping.file.inode == 0) continue;
    if (!builds.empty() && builds[variant_].image.contains(mapping.range.start)) {
      objects[mapping.file] = builds[variant_].code->object;
    } else if (code != nullptr) {
      objects[mapping.file] = code->code->object;
    }
  }
  for (const Mapping& mapping : mappings) {
    image::Mapping& seen = space_.mappings.emplace_back(
        image::Mapping{.start = mapping.range.start,
                       .end = mapping.range.end,
                       .file_offset = mapping.offset,
                       .executable = (mapping.protection & PROT_EXEC) != 0,
                       .path = mapping.name});
    if (const auto found = objects.find(mapping.file); found != objects.end()) {
      seen.object = [object = found->second] { return object; };
    } else if (mapping.range.start == task.runtime().vdso()) {
      seen.path = "[vdso]";
      seen.object = vdso_object;
    } else if (thread_.space().is_heap_code(variant_, mapping.range.start)) {
      if (const CodeMapping* heap = thread_.space().code_at(in_leader(mapping.range.start))) {
        seen.path = heap->path;
        seen.object = [object = heap->code->object] { return object; };
      }
    }
  }
}

std::optional<uint64_t> VariantView::original_address(uint64_t address) const {
  for (const auto& [site, rewritten] : thread_.space().sites) {
    const uint64_t offset = address - rewritten.trampoline[variant_];
    if (offset >= rewritten.trampoline_size) continue;
    image::Detour detour{.code = std::vector<uint8_t>(site - rewritten.jump)};
    space_.read(thread_.run.translate(rewritten.jump, variant_), detour.code);
    std::ranges::copy(rewritten.original, detour.code.begin());
    return image::original_address(detour, thread_.run.translate(site, variant_), offset);
  }
  return std::nullopt;
}

Backtrace VariantView::backtrace() const {
  if (space_.mappings.empty()) return {};
  return symbolizer_.backtrace(image::frame_registers(registers_), space_);
}

Backtrace VariantView::backtrace_of_last_instruction() const {
  const Backtrace whole = backtrace();
  const auto holder = std::ranges::find(whole, false, &image::Frame::is_inlined);
  if (holder == whole.end()) return {};
  Backtrace frames = symbolizer_.frames_at(registers_.pc() - 1, space_);
  frames.insert(frames.end(), holder + 1, whole.end());
  return frames;
}

std::string VariantView::next_instruction() const {
  const Task& task = thread_.task(variant_);
  std::array<uint8_t, image::kMaxInstructionLength> code{};
  const size_t size = task.memory().read_some(task.registers.pc(), code.data(), code.size());
  if (size == 0) return "none: nothing can be read there";
  const auto instruction = image::decode_instruction({code.data(), size}, task.registers.pc());
  return instruction ? instruction->text : "invalid: " + quoted({code.data(), size});
}

std::optional<AddressMeaning> VariantView::meaning_of(uint64_t value) const {
  const replication::AddressMap& map = thread_.run.variants[variant_].map;
  if (!map.contains(value)) return std::nullopt;
  const image::Mapping* mapping = space_.mapping_at(value);
  if (mapping == nullptr) return AddressMeaning{"an unmapped address", "", false};

  if (const auto place = space_.locate(value)) {
    const std::string file = place->path.substr(place->path.rfind('/') + 1);
    const bool is_own = thread_.space().image_of(variant_).contains(value);
    if (mapping->executable) {
      return AddressMeaning{is_own ? "a code address" : "a library address",
                            to_string(symbolizer_.frames_at(value, space_).back())};
    }
    const auto variable = symbolizer_.variable_at(value, space_);
    return AddressMeaning{"a static address", variable
                                                  ? fmt::format("{} ({})", variable->name, file)
                                                  : fmt::format("{}+{:#x}", file, place->address)};
  }
  if (map.at(replication::zone::kStack).contains(value) ||
      mapping == space_.mapping_at(registers_.sp())) {
    return AddressMeaning{"a stack address"};
  }
  if (map.is_private(value)) return AddressMeaning{"a heap address"};
  return AddressMeaning{"an address of mapped memory", mapping->path};
}

std::string VariantView::name_of_mapping(uint64_t address) const {
  const image::Mapping* mapping = space_.mapping_at(address);
  return mapping == nullptr ? "" : mapping->path;
}

Lines wrap_backtrace(const Backtrace& frames, size_t max_frames) {
  constexpr size_t kLongestName = 120;
  Lines lines;
  for (size_t index = 0; index < frames.size() && index <= max_frames; ++index) {
    image::Frame frame = frames[index];
    if (frame.function.size() > kLongestName) {
      frame.function.replace(kLongestName / 2, frame.function.size() - kLongestName, "...");
    }
    const std::string text =
        (index == 0 ? "" : "<- ") + (index == max_frames ? "..." : to_string(frame));
    if (lines.empty() || lines.back().size() + text.size() >= kBacktraceWidth) {
      lines.push_back(text);
    } else {
      lines.back() += ' ' + text;
    }
    // Below it lies only the C library's start-up code.
    if (frame.function == "main") break;
  }
  return lines;
}

}  // namespace mvee
