#include "ghumvee/recovery/location.h"

#include <cstring>

#include "ghumvee/base/error.h"
#include "ghumvee/image/encoding.h"
#include "ghumvee/image/wrapping.h"
#include "ghumvee/process/signals.h"
#include "ghumvee/process/trampoline_pages.h"

namespace mvee {
namespace {

constexpr uint8_t kInt3 = 0xcc;

// It stands in for the wrapper of image/wrapping.h, and so finds four words on the stack.
constexpr size_t kCounterOperand = 2;
constexpr auto kCounter = std::to_array<uint8_t>({
    0x48, 0xb8, 0,    0,    0,    0, 0, 0, 0, 0,  // movabs $count, %rax
    0x48, 0xff, 0x08,                             // decq (%rax)
    0x48, 0x8b, 0x44, 0x24, 0x18,                 // mov 24(%rsp), %rax
    0x7f, 0x01,                                   // jg past the int3
    0xcc,                                         //
    0x48, 0x8d, 0x64, 0x24, 0x20,                 // lea 32(%rsp), %rsp
    0xff, 0x64, 0x24, 0xe0,                       // jmp *-32(%rsp)
});
constexpr size_t kRoom = replication::align_up(image::kHookTrampolineSize + kCounter.size(), 16);
static_assert(kRoom <= kLargestTrampoline);

bool starts_instruction(const image::Object& object, uint64_t offset) {
  uint64_t at = object.function_start(offset).value_or(offset);
  while (at < offset) {
    const auto encoding = image::parse_encoding(object.bytes().subspan(at));
    if (!encoding) return false;
    at += encoding->length;
  }
  return at == offset;
}

uint64_t address_of(const CodeMapping& mapping, uint64_t offset) {
  return mapping.range.start + offset - mapping.file_offset;
}

// A stop of another kind is left for the rendezvous.
void step_over(Task& task, uint8_t covered) {
  constexpr uint64_t kTrapFlag = 0x100;
  Registers& registers = task.registers;
  const uint64_t address = registers.rip;
  const auto run = [&task] {
    for (task.resume();; task.proceed()) {
      if (const Stop stop = task.wait(); stop.kind != Stop::Kind::Interrupt) return stop;
    }
  };
  const auto is_step = [](const Stop& stop) {
    return stop.kind == Stop::Kind::Fault && stop.signal.si_signo == SIGTRAP &&
           stop.signal.si_code != SI_KERNEL;
  };
  task.patch(address, {&covered, 1});
  const bool may_repeat = covered == 0xf2 || covered == 0xf3;
  Stop stop{};
  do {
    registers.eflags |= kTrapFlag;
    stop = run();
    registers.eflags &= ~kTrapFlag;
  } while (is_step(stop) && may_repeat && registers.rip == address);
  if (stop.kind == Stop::Kind::Call) registers.r11 &= ~kTrapFlag;
  if (stop.kind == Stop::Kind::Fault && !is_step(stop)) stop = run();
  task.patch(address, {&kInt3, 1});
  if (!is_step(stop)) task.put_back(stop);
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
      if (target.kind == image::SymbolKind::Function && offset &&
          starts_instruction(*object, *offset)) {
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
    const uint8_t covered = thread.leader().memory().get<uint8_t>(address).value_or(kInt3);
    if (covered == kInt3) throw Failure("--checkpoint-at " + text_ + " is at a breakpoint");
    thread.patch(address, {&kInt3, 1});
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
    code.insert(code.end(), kCounter.begin(), kCounter.end());
    const uint64_t count = thread.task(v).runtime().pass_count();
    std::memcpy(&code[image::kHookTrampolineSize + kCounterOperand], &count, sizeof count);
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

std::optional<uint8_t> CheckpointLocation::covered_byte(const Thread& thread, uint64_t address) {
  const CodeMapping* mapping = thread.space().code_at(address);
  if (mapping == nullptr) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = covered_.find(
      {mapping->code->object.get(), address - mapping->range.start + mapping->file_offset});
  return found == covered_.end() ? std::nullopt : std::optional(found->second);
}

CheckpointLocation::Trap CheckpointLocation::claim(Thread& thread) {
  const uint64_t address = thread.leader().registers.rip - 1;
  const auto& pages = thread.space().trampoline_pages;
  const auto page = std::ranges::find(pages, replication::align_down(address),
                                      [](const TrampolinePage& each) { return each.address[0]; });
  for (unsigned v = 0; v < thread.size(); ++v) {
    const Arrival& arrival = thread.arrivals[v];
    const uint64_t own = page == pages.end() ? thread.run.translate(address, v)
                                             : page->address[v] + address % replication::kPageSize;
    if (arrival.kind != Arrival::Kind::Fault || arrival.signal.si_signo != SIGTRAP ||
        arrival.signal.si_code != SI_KERNEL || thread.task(v).registers.rip != own + 1) {
      return Trap::None;
    }
  }
  if (page == pages.end() && !covered_byte(thread, address)) return Trap::None;
  for (unsigned v = 0; v < thread.size(); ++v) {
    repair_forced_signal(thread, v, SIGTRAP);
    if (page == pages.end()) --thread.task(v).registers.rip;
  }
  return page == pages.end() ? Trap::EveryPass : Trap::Counted;
}

void CheckpointLocation::pass(Thread& thread, Trap trap) {
  const std::optional<uint8_t> covered = covered_byte(thread, thread.leader().registers.rip);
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
