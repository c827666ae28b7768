#include "ghumvee/process/address_space.h"

#include <algorithm>

namespace mvee {
namespace {

using replication::Item;

// Cuts `range` out of mappings that are keyed by their end.
template <class T>
void cut(std::map<uint64_t, T>& mappings, Range range, uint64_t T::*offset) {
  for (auto next = mappings.upper_bound(range.start);
       next != mappings.end() && next->second.range.start < range.end;) {
    const T whole = std::move(next->second);
    next = mappings.erase(next);
    if (whole.range.start < range.start) {
      (mappings[range.start] = whole).range.end = range.start;
    }
    if (whole.range.end > range.end) {
      T& rest = mappings[whole.range.end] = whole;
      rest.range.start = range.end;
      rest.*offset += range.end - whole.range.start;
      return;
    }
  }
}

}  // namespace

std::optional<uint64_t> CodeMapping::locate(uint64_t address) const {
  const std::optional<uint64_t> offset = code->object->layout().file_offset_of(address);
  if (!offset || *offset - file_offset >= range.size()) return std::nullopt;
  return range.start + *offset - file_offset;
}

AddressSpace::AddressSpace(Run& run)
    : block(run.uses_ipmon(), replication::ProcessBlock::size_for(run.size())), run_(run) {}

std::shared_ptr<AddressSpace> AddressSpace::fork() const {
  auto child = std::make_shared<AddressSpace>(run_);
  static_cast<SpaceLayout&>(*child) = *this;
  if (block->lent_files.is_used != 0) child->block->lent_files = block->lent_files;
  const uint32_t used = std::min(block->epoll.used, replication::EpollTable::kSlots);
  child->block->epoll.used = used;
  std::copy_n(block->epoll.keys.begin(), used, child->block->epoll.keys.begin());
  for (unsigned variant = 0; variant < run_.size(); ++variant) {
    child->block->private_memory[variant] = block->private_memory[variant];
    std::copy_n(block->epoll.data[variant].begin(), used,
                child->block->epoll.data[variant].begin());
  }
  return child;
}

const CodeMapping* AddressSpace::code_at(uint64_t address) const {
  const auto found = code.upper_bound(address);
  return found != code.end() && found->second.range.contains(address) ? &found->second : nullptr;
}

replication::AddressMap AddressSpace::map_of(unsigned variant) const {
  replication::AddressMap map = run_.variants[variant].map;
  if (!builds.empty()) map.own_build = builds[variant].image;
  return map;
}

Range AddressSpace::image_of(unsigned variant) const {
  if (!builds.empty()) return builds[variant].image;
  return executable.shifted(run_.translate(executable.start, variant) - executable.start);
}

bool AddressSpace::is_heap_code(unsigned variant, uint64_t address) const {
  return address - run_.translate(heap_code.start, variant) < heap_code.size();
}

bool AddressSpace::has_placed(unsigned variant, uint64_t address) const {
  constexpr uint64_t kStackRoom = 64 * replication::kGiB;
  const replication::AddressMap& own = run_.variants[variant].map;
  if (!own.contains(address)) return false;
  if (own.is_scattered() && replication::band_at(own.offset_of(address)) != nullptr) return true;
  const uint64_t in_leader = own.translate(address, run_.variants[0].map);
  return executable.contains(in_leader) || code_room.used().contains(in_leader) ||
         mapped_room.used().contains(in_leader) ||
         places.stack_top - own.offset_of(address) <= kStackRoom ||
         block->private_memory[variant].contains(address, 1) ||
         overlaps_monitor(variant, {address, address + 1});
}

bool AddressSpace::overlaps_monitor(unsigned variant, Range range) const {
  const auto next = hidden.ranges[variant].upper_bound(range.start);
  return run_.variants[variant].runtime.range().overlaps(range) ||
         (next != hidden.ranges[variant].end() && next->second < range.end) ||
         std::ranges::any_of(trampoline_pages, [&](const TrampolinePage& page) {
           return range.overlaps(Range{0, replication::kPageSize}.shifted(page.address[variant]));
         });
}

bool AddressSpace::agree(unsigned variant, const Item& leader, const Item& own) const {
  const replication::AddressMap ours = map_of(0);
  const replication::AddressMap theirs = map_of(variant);
  if (agrees(ours, leader, theirs, own)) return true;
  if (!run_.settings.keeps_offsets() && leader.kind == Item::Kind::Cookie &&
      own.kind == leader.kind && own.argument == leader.argument) {
    // Counterparts gives each its own back. An int leaves the upper half as the stack had it.
    const bool is_int = static_cast<uint32_t>(leader.value ^ own.value) == 0 &&
                        ours.contains(leader.value) && theirs.contains(own.value);
    return is_int || same_place(ours, leader.value, theirs, own.value);
  }
  // A number that the program chose may happen to lie in somebody's slice.
  return leader.kind == Item::Kind::Address && own.kind == leader.kind &&
         own.argument == leader.argument && own.value == leader.value &&
         !has_placed(0, own.value) && !has_placed(variant, own.value);
}

void AddressSpace::unmapped(Range range) {
  cut(code, range, &CodeMapping::file_offset);
  trapped_pauses.erase(trapped_pauses.lower_bound(range.start),
                       trapped_pauses.lower_bound(range.end));
  cut(shared, range, &SharedMapping::offset);
  const auto last = sites.lower_bound(range.end);
  for (auto site = sites.lower_bound(range.start); site != last; site = sites.erase(site)) {
    hidden.heat.erase(site->first);
  }
}

void AddressSpace::remapped(uint64_t from, Range to) {
  const auto found = shared.upper_bound(from);
  std::optional<SharedMapping> moved;
  if (found != shared.end() && found->second.range.contains(from)) {
    moved = {to, found->second.offset + from - found->second.range.start, found->second.object};
  }
  if (from != to.start || moved) unmapped(to);
  if (!moved) return;
  if (moved->object) moved->object->fill(Range{0, to.size()}.shifted(moved->offset));
  shared[to.end] = std::move(*moved);
}

}  // namespace mvee
