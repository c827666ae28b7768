#include "ghumvee/debug/probes.h"

#include <fmt/core.h>

#include "ghumvee/base/error.h"
#include "ghumvee/image/instruction.h"
#include "ghumvee/process/signals.h"

namespace mvee {
namespace {

using image::SymbolKind;

constexpr size_t kSlotCount = 4;
constexpr unsigned kStatusRegister = 6;
constexpr unsigned kControlRegister = 7;

std::string option_of(const Probe& probe) {
  constexpr std::array kNames = {"--break", "--hardware-break", "--watch"};
  return fmt::format("{} {}", kNames[static_cast<size_t>(probe.kind)], probe.location);
}

const char* subject_of(const Probe& probe) {
  return probe.kind == Probe::Kind::Watch ? "data" : "code";
}

bool can_break_at_address(const image::Object& object, uint64_t address) {
  const auto offset = object.layout().file_offset_of(address);
  return offset && can_break_at(object, *offset);
}

// What must be added to the linker's addresses to get the leader's.
std::optional<uint64_t> load_bias(const CodeMapping& mapping) {
  const Range in_file = Range{0, mapping.range.size()}.shifted(mapping.file_offset);
  for (const image::Segment& segment : mapping.code->object->layout().segments) {
    if (segment.executable &&
        in_file.overlaps(Range{0, segment.bytes.size()}.shifted(segment.file_offset))) {
      return mapping.range.start - mapping.file_offset + segment.file_offset - segment.address;
    }
  }
  return std::nullopt;
}

uint8_t original_byte(const CodeMapping& mapping, uint64_t address) {
  const uint64_t offset = address - mapping.range.start + mapping.file_offset;
  for (const image::Patch& hook : mapping.code->hooks) {
    if (offset - hook.file_offset < hook.bytes.size()) return hook.bytes[offset - hook.file_offset];
  }
  return image::ByteReader(mapping.code->object->bytes(), offset).read<uint8_t>();
}

Breakpoint covered_code(const CodeMapping& mapping, uint64_t address) {
  Breakpoint code{};
  for (uint8_t& byte : code) byte = original_byte(mapping, address++);
  return code;
}

// A debug register covers 1, 2, 4 or 8 aligned bytes.
void add_slots(std::vector<DebugSlot>& slots, const Probe& probe, Range range) {
  while (range.size() != 0 && slots.size() <= kSlotCount) {
    uint64_t size = sizeof(uint64_t);
    while (range.start % size != 0 || size > range.size()) size /= 2;
    const DebugSlot slot{range.start, size, &probe};
    if (std::ranges::count(slots, slot) == 0) slots.push_back(slot);
    range.start += size;
  }
}

uint64_t control_bits(const DebugSlot& slot, size_t index) {
  const uint64_t on_write = slot.probe->kind == Probe::Kind::Watch ? 1 : 0;
  const uint64_t length = slot.size == 8 ? 2 : slot.size - 1;
  return uint64_t{1} << (2 * index) | (on_write | length << 2) << (16 + 4 * index);
}

}  // namespace

Probes::Probes(std::vector<Probe> probes, image::Symbolizer& symbolizer, EventLog& log)
    : probes_(std::move(probes)),
      uses_hardware_(std::ranges::any_of(
          probes_, [](const Probe& probe) { return probe.kind != Probe::Kind::Break; })),
      symbolizer_(symbolizer),
      log_(log) {}

const std::vector<Probes::Point>& Probes::points_in(const CodeMapping& mapping) {
  const std::lock_guard lock(mutex_);
  const auto& object = mapping.code->object;
  const auto [place, is_new] = points_.try_emplace(object.get());
  if (!is_new) return place->second;
  const image::DebugInfo& info = symbolizer_.debug_info(object, mapping.path);
  for (const Probe& probe : probes_) {
    for (const image::Target& target : resolve(image::parse_location(probe.location), info)) {
      const bool is_data = target.kind == SymbolKind::Data;
      if (is_data != (probe.kind == Probe::Kind::Watch)) continue;
      if (!is_data && !can_break_at_address(*object, target.address)) continue;
      if (target.kind == SymbolKind::Resolver) {
        warn_once(probe, "is an indirect function, so only the choice of its code will be logged");
      }
      place->second.push_back({&probe, target});
      matched_.insert(&probe);
    }
  }
  return place->second;
}

void Probes::plant_breakpoints(Thread& thread, const CodeMapping& mapping) {
  const auto bias = load_bias(mapping);
  if (!bias) return;
  for (const auto& [probe, target] : points_in(mapping)) {
    const uint64_t address = *bias + target.address;
    if (probe->kind != Probe::Kind::Break || !mapping.range.contains(address)) continue;
    for (unsigned v = 0; v < thread.size(); ++v) {
      thread.task(v).patch(thread.run.translate(address, v), kBreakpoint);
    }
  }
}

std::vector<DebugSlot> Probes::wanted_slots(const AddressSpace& space) {
  std::vector<DebugSlot> slots;
  for (const auto& [end, mapping] : space.code) {
    const auto bias = load_bias(mapping);
    if (!bias) continue;
    for (const auto& [probe, target] : points_in(mapping)) {
      if (probe->kind == Probe::Kind::Break) continue;
      const Range range{0, std::max<uint64_t>(target.size, 1)};
      add_slots(slots, *probe, range.shifted(*bias + target.address));
      if (slots.size() <= kSlotCount) continue;
      slots.resize(kSlotCount);
      warn_once(*probe,
                "does not fit into the four debug registers of up to 8 bytes each, so "
                "some or all of it is left out");
    }
  }
  return slots;
}

void Probes::set_debug_registers(Thread& thread, unsigned variant, DebugSlots& slots) {
  std::vector<DebugSlot> wanted = wanted_slots(thread.space());
  if (wanted == slots[variant]) return;
  Task& task = thread.task(variant);
  // The kernel checks each address against the length that its register has at that time.
  task.set_debug_register(kControlRegister, 0);
  uint64_t control = 0;
  for (size_t index = 0; index < wanted.size(); ++index) {
    task.set_debug_register(index, thread.run.translate(wanted[index].address, variant));
    control |= control_bits(wanted[index], index);
  }
  task.set_debug_register(kControlRegister, control);
  slots[variant] = std::move(wanted);
}

bool Probes::claim_trap(Thread& thread, unsigned variant, const siginfo_t& signal,
                        const DebugSlots& slots) {
  if (signal.si_code == kBreakpointCode) return claim_breakpoint(thread, variant, slots);
  // The program may be stepping itself, and then the trap is its own as well.
  if (!log_hardware_hits(thread, variant, slots) || signal.si_code != TRAP_HWBKPT) return false;
  repair_forced_signal(thread, variant, SIGTRAP);
  thread.task(variant).resume();
  return true;
}

bool Probes::log_hardware_hits(Thread& thread, unsigned variant, const DebugSlots& slots) {
  if (slots[variant].empty()) return false;
  Task& task = thread.task(variant);
  const uint64_t status = task.debug_register(kStatusRegister);
  std::set<const Probe*> hit;
  for (size_t index = 0; index < slots[variant].size(); ++index) {
    const DebugSlot& slot = slots[variant][index];
    if ((status >> index & 1) == 0 || !hit.insert(slot.probe).second) continue;
    // IP-MON stores a call's output, which in the leader the kernel does unseen.
    if (task.runtime().in_ipmon(task.registers.pc())) continue;
    const VariantView view(thread, variant, symbolizer_);
    if (slot.probe->kind != Probe::Kind::Watch) {
      log_.add(thread, {.kind = "break",
                        .variant = variant,
                        .text = "break " + slot.probe->location,
                        .backtrace = view.backtrace()});
      continue;
    }
    uint64_t value = 0;
    task.memory().read(thread.run.translate(slot.address, variant), &value, slot.size);
    log_.add(thread, {.kind = "watch",
                      .variant = variant,
                      .text = fmt::format("watch {} = {:#x}", slot.probe->location, value),
                      .backtrace = view.backtrace_of_last_instruction()});
  }
  return !hit.empty();
}

bool Probes::claim_breakpoint(Thread& thread, unsigned variant, const DebugSlots& slots) {
  Task& task = thread.task(variant);
  Registers& registers = task.registers;
  const uint64_t own = registers.pc() - kBreakpointAdvance;
  const uint64_t address =
      thread.run.variants[variant].map.translate(own, thread.run.variants[0].map);
  const CodeMapping* mapping = thread.space().code_at(address);
  const auto bias = mapping != nullptr ? load_bias(*mapping) : std::nullopt;
  if (!bias) return false;
  const Breakpoint original = covered_code(*mapping, address);
  Lines locations;
  for (const auto& [probe, target] : points_in(*mapping)) {
    if (probe->kind == Probe::Kind::Break && *bias + target.address == address) {
      locations.push_back(probe->location);
    }
  }
  if (locations.empty() || original == kBreakpoint) return false;

  registers.pc() = own;
  log_.add(thread, {.kind = "break",
                    .variant = variant,
                    .text = "break " + joined(locations, ", "),
                    .backtrace = VariantView(thread, variant, symbolizer_).backtrace()});

  task.patch(own, original);
  Stop stop = task.run_instruction(original, [&] { log_hardware_hits(thread, variant, slots); });
  repair_forced_signal(thread, variant, SIGTRAP);

  // A signal's frame must not show that it was stepped, so a fault is taken again.
  if (stop.kind == Stop::Kind::Fault && !stop.is_step()) stop = task.run_to_next_stop();
  task.patch(own, kBreakpoint);
  if (stop.is_step()) {
    task.resume();
  } else {
    task.put_back(stop);
  }
  return true;
}

void Probes::check_first_program(const Thread& thread) {
  const std::lock_guard lock(mutex_);
  const std::string& path = thread.process->path;
  const bool is_static = thread.space().interpreter.size() == 0;
  for (const Probe& probe : probes_) {
    const image::Location location = image::parse_location(probe.location);
    const bool names_program = location.kind == image::Location::Kind::Offset &&
                               (path == location.name || path.ends_with('/' + location.name));
    if (matched_.contains(&probe) || !(is_static || names_program)) continue;
    throw Failure(fmt::format("{} matches no {} in {}", option_of(probe), subject_of(probe), path));
  }
}

void Probes::warn_of_unmatched() {
  const std::lock_guard lock(mutex_);
  for (const Probe& probe : probes_) {
    if (matched_.contains(&probe)) continue;
    warn_once(probe, fmt::format("matched no {} in any program or library that was loaded",
                                 subject_of(probe)));
  }
}

void Probes::warn_once(const Probe& probe, const std::string& problem) {
  const std::lock_guard lock(mutex_);
  const std::string warning = fmt::format("warning: {} {}", option_of(probe), problem);
  if (warnings_.insert(warning).second) say({warning});
}

}  // namespace mvee
