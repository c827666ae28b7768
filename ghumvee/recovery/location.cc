#include "ghumvee/recovery/location.h"

#include "ghumvee/base/error.h"
#include "ghumvee/image/instruction.h"
#include "ghumvee/image/wrapping.h"
#include "ghumvee/process/signals.h"
#include "ghumvee/process/trampoline_pages.h"

namespace mvee {
namespace {

constexpr size_t kRoom =
    replication::align_up(image::kHookTrampolineSize + image::kPassCounterSize, 16);
static_assert(kRoom <= kLargestTrampoline);

uint64_t address_of(const CodeMapping& mapping, uint64_t offset) {
  return mapping.range.start + offset - mapping.file_offset;
}

// A stop of another kind is left for the rendezvous.
void step_over(Task& task, const Breakpoint& covered) {
  const uint64_t address = task.registers.pc();
  task.patch(address, covered);
  Stop stop = task.run_instruction(covered);
  if (stop.kind == Stop::Kind::Fault && !stop.is_step()) stop = task.run_to_next_stop();
  task.patch(address, kBreakpoint);
  if (!stop.is_step()) task.put_back(stop);
}

}  // namespace

CheckpointLocation::CheckpointLocation(std::string text, image::Symbolizer& symbolizer)
    : text_(std::move(text)), location_(image::parse_location(text_)), symbolizer_(symbolizer) {}

void CheckpointLocation::set_count(const Thread& thread, uint64_t passes) {
  thread.put_all([&](unsigned v) { return thread.task(v).runtime().pass_count(); }, passes);
}

uint64_t CheckpointLocation::count(const Thread& thread) {
  return thread.leader().memory().get<uint64_t>(thread.leader().runtime().pass_count()).value_or(0);
}

void CheckpointLocation::plant(Thread& thread, const CodeMapping& mapping) {
  const auto& object = mapping.code->object;
  std::unique_lock lock(mutex_);
  const auto [known, is_new] = offsets_.try_emplace(object.get());
  if (is_new) {
    for (const image::Target& target :
         resolve(location_, symbolizer_.debug_info(object, mapping.path))) {
      const std::optional<uint64_t> offset = object->layout().file_offset_of(target.address);
      if (target.kind == image::SymbolKind::Function && offset && can_break_at(*object, *offset)) {
        known->second.push_back(*offset);
      }
    }
  }
  lock.unlock();
  for (const uint64_t offset : known->second) {
    const uint64_t address = address_of(mapping, offset);
    if (!mapping.range.contains(address)) continue;
    has_matched_ = true;
    if (location_.kind == image::Location::Kind::Symbol && plant_counter(thread, mapping, offset))
      continue;
    const Breakpoint covered =
        thread.leader().memory().get<Breakpoint>(address).value_or(kBreakpoint);
    if (covered == kBreakpoint) throw Failure("--checkpoint-at " + text_ + " is at a breakpoint");
    thread.patch(address, kBreakpoint);
    const std::lock_guard relock(mutex_);
    covered_[{object.get(), offset}] = covered;
  }
}

bool CheckpointLocation::plant_counter(Thread& thread, const CodeMapping& mapping,
                                       uint64_t offset) {
  const image::Object& object = *mapping.code->object;
  const uint64_t address = address_of(mapping, offset);
  const std::optional<image::FileRange> extent = object.function_at(offset);
  // The cold part of a function is jumped to, with live flags and data below the stack pointer.
  if (!extent || extent->offset != offset || location_.name.ends_with(".cold")) return false;
  TrampolinePage* page = find_trampoline_page(thread, address);
  if (page == nullptr) return false;
  std::vector<image::Wrapping> wrappings;
  for (unsigned v = 0; v < thread.size(); ++v) {
    const uint64_t trampoline = page->address[v] + page->used;
    auto built = image::wrap_function(
        {thread.run.translate(address, v), image::slice(object.bytes(), offset, extent->size)}, {},
        trampoline, trampoline + image::kHookTrampolineSize);
    if (!std::holds_alternative<image::Wrapping>(built)) return false;
    std::vector<uint8_t>& code = wrappings.emplace_back(std::get<0>(std::move(built))).trampoline;
    code.resize(image::kHookTrampolineSize);
    std::ranges::copy(image::pass_counter(thread.task(v).runtime().pass_count()),
                      std::back_inserter(code));
  }
  std::vector<uint8_t> present(wrappings[0].jump.size());
  if (!thread.leader().memory().read(address, present.data(), present.size()) ||
      !std::ranges::equal(present, image::slice(object.bytes(), offset, present.size()))) {
    return false;
  }
  for (unsigned v = 0; v < thread.size(); ++v) {
    thread.task(v).patch(page->address[v] + page->used, wrappings[v].trampoline);
    thread.task(v).patch(thread.run.translate(address, v), wrappings[v].jump);
  }
  page->used += kRoom;
  return true;
}

std::optional<Breakpoint> CheckpointLocation::covered_code(const Thread& thread, uint64_t address) {
  const CodeMapping* mapping = thread.space().code_at(address);
  if (mapping == nullptr) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = covered_.find(
      {mapping->code->object.get(), address - mapping->range.start + mapping->file_offset});
  return found == covered_.end() ? std::nullopt : std::optional(found->second);
}

CheckpointLocation::Trap CheckpointLocation::claim(Thread& thread) {
  const uint64_t address = thread.leader().registers.pc() - kBreakpointAdvance;
  const auto& pages = thread.space().trampoline_pages;
  const auto page = std::ranges::find(pages, replication::align_down(address),
                                      [](const TrampolinePage& each) { return each.address[0]; });
  for (unsigned v = 0; v < thread.size(); ++v) {
    const Arrival& arrival = thread.arrivals[v];
    const uint64_t own = page == pages.end() ? thread.run.translate(address, v)
                                             : page->address[v] + address % replication::kPageSize;
    if (arrival.kind != Arrival::Kind::Fault || arrival.signal.si_signo != SIGTRAP ||
        arrival.signal.si_code != kBreakpointCode ||
        thread.task(v).registers.pc() != own + kBreakpointAdvance) {
      return Trap::None;
    }
  }
  if (page == pages.end() && !covered_code(thread, address)) return Trap::None;
  for (unsigned v = 0; v < thread.size(); ++v) {
    repair_forced_signal(thread, v, SIGTRAP);
    thread.task(v).registers.pc() +=
        (page == pages.end() ? 0 : kBreakpoint.size()) - kBreakpointAdvance;
  }
  return page == pages.end() ? Trap::EveryPass : Trap::Counted;
}

void CheckpointLocation::pass(Thread& thread, Trap trap) {
  const std::optional<Breakpoint> covered = covered_code(thread, thread.leader().registers.pc());
  for (unsigned v = 0; v < thread.size(); ++v) {
    Task& task = thread.task(v);
    if (trap == Trap::EveryPass && covered) {
      step_over(task, *covered);
      repair_forced_signal(thread, v, SIGTRAP);
    }
    const std::optional<Stop> stop = task.poll();
    if (stop) {
      task.put_back(*stop);
    } else {
      task.resume();
    }
  }
}

}  // namespace mvee
