#include "ghumvee/process/held_file.h"

#include <fmt/core.h>

#include <cstring>
#include <ranges>

#include "ghumvee/process/thread.h"

namespace mvee {
namespace {

using replication::kPageSize;

constexpr uint64_t kChunkSize = 64 * 1024;

bool write_at(const Descriptor& file, const uint8_t* bytes, size_t size, uint64_t offset) {
  errno = ENOSPC;
  return pwrite(file.get(), bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

// Another process may be storing into the rest of the page, so few changes are written one by one.
std::vector<Range> changed_runs(const uint8_t* now, const uint8_t* before, size_t size) {
  constexpr size_t kWord = 4;
  constexpr size_t kFew = 24;
  std::vector<Range> runs;
  for (size_t at = 0; at < size; at += kWord) {
    const size_t end = std::min(at + kWord, size);
    if (std::equal(now + at, now + end, before + at)) continue;
    if (runs.empty() || (runs.back().end != at && runs.size() < kFew)) runs.push_back({at, end});
    runs.back().end = end;
  }
  return runs;
}

}  // namespace

// One chunk of each variant's shadow, of the base and of the file.
struct HeldFile::Copies {
  Copies(unsigned count, size_t size)
      : variants(count),
        stride(size),
        bytes(std::make_unique_for_overwrite<uint8_t[]>((count + 2) * size)) {}

  [[nodiscard]] uint8_t* of(unsigned index) const { return &bytes[index * stride]; }
  [[nodiscard]] uint8_t* base() const { return of(variants); }
  [[nodiscard]] uint8_t* file() const { return of(variants + 1); }

  unsigned variants;
  size_t stride;
  std::unique_ptr<uint8_t[]> bytes;
};

HeldFile::HeldFile(Run& run, SharedObject& object, Descriptor writable)
    : run_(run), object_(object), file_(std::move(writable)) {
  object.add_shadows(2);
  run.patrol.add(*this);
}

HeldFile::~HeldFile() {
  run_.patrol.remove(*this);
  if (const std::optional<Disagreement> found = deliver(); found && has_name()) {
    complain_once(
        fmt::format("the variants differ at byte {}, so the last stores into that page are lost",
                    found->offset));
  }
}

std::optional<HeldFile::Disagreement> HeldFile::deliver(Range range) { return pass(range, false); }

void HeldFile::exchange() {
  is_changed_outside_ = has_called_threads_ = false;
  object_.follow_size();
  pass(kWhole, true);
}

// Variants that make all their calls in IP-MON would never come to take a change.
void HeldFile::look_after() {
  deliver();
  if (!is_changed_outside_ || has_called_threads_.exchange(true)) return;
  run_.for_each_thread([&](Thread& thread) {
    thread.send_errand([id = object_.id](Thread& own) {
      const auto maps_it = [&](const auto& entry) {
        return entry.second.object && entry.second.object->id == id;
      };
      if (own.uses_ipmon() && std::ranges::any_of(own.space().shared, maps_it)) {
        own.leader().set_attention(true);
      }
    });
  });
}

int64_t HeldFile::write_to_disk() {
  const std::lock_guard lock(object_.contents_mutex_);
  if (error_ != 0) return -std::exchange(error_, 0);
  return fdatasync(file_.get()) == 0 ? 0 : -errno;
}

bool HeldFile::has_name() const {
  struct stat status {};
  return fstat(file_.get(), &status) != 0 || status.st_nlink != 0;
}

Clock::duration HeldFile::cost() const {
  constexpr uint64_t kBytesPerNanosecond = 4;
  constexpr uint64_t kPerCopy = 1000;
  const std::lock_guard lock(object_.contents_mutex_);
  uint64_t bytes = 0;
  for (const auto& [start, end] : object_.filled_) {
    bytes += std::min(end, object_.size_) - std::min(start, object_.size_);
  }
  return std::chrono::nanoseconds((run_.size() + 2) * (kPerCopy + bytes / kBytesPerNanosecond));
}

// What is mapped, without the holes that a large file has in every copy that matters.
std::vector<Range> HeldFile::chunks_in(Range range) const {
  const auto next_data = [&](uint64_t from) {
    uint64_t next = UINT64_MAX;
    for (const Descriptor* file : {&file_, &object_.shadow(0), &object_.shadow(run_.size())}) {
      const off_t found = lseek(file->get(), static_cast<off_t>(from), SEEK_DATA);
      if (found >= 0 || errno != ENXIO) next = std::min<uint64_t>(next, found < 0 ? from : found);
    }
    return replication::align_down(next);
  };
  std::vector<Range> chunks;
  for (const auto& [start, filled_end] : object_.filled_) {
    const uint64_t end =
        std::min(replication::align_up(std::min(filled_end, range.end)), object_.size_);
    for (uint64_t at = replication::align_down(std::max(start, range.start)); at < end;) {
      if (end - at > 4 * kChunkSize) at = next_data(at);
      if (at >= end) break;
      chunks.push_back({at, std::min(at + kChunkSize, end)});
      at += kChunkSize;
    }
  }
  return chunks;
}

bool HeldFile::read(Range chunk, Copies& copies) const {
  for (unsigned index = 0; index < copies.variants + 2; ++index) {
    const Descriptor& file = index > copies.variants ? file_ : object_.shadow(index);
    if (pread(file.get(), copies.of(index), chunk.size(), static_cast<off_t>(chunk.start)) !=
        static_cast<ssize_t>(chunk.size())) {
      return false;
    }
  }
  return true;
}

// From the end backwards, since a header that makes data valid usually comes before it.
std::optional<HeldFile::Disagreement> HeldFile::pass(Range range, bool takes) {
  const std::lock_guard lock(object_.contents_mutex_);
  if (object_.is_discarded()) return std::nullopt;
  struct stat status {};
  if (fstat(file_.get(), &status) != 0) return std::nullopt;
  const auto file_size = static_cast<uint64_t>(status.st_size);
  if (file_size != object_.size_) is_changed_outside_ = true;

  std::optional<Disagreement> first;
  Copies copies(run_.size(), std::min(kChunkSize, object_.size_));
  const std::vector<Range> chunks = chunks_in(range);
  for (Range chunk : std::views::reverse(chunks)) {
    chunk.end = std::min(chunk.end, file_size);
    if (chunk.start >= chunk.end || !read(chunk, copies)) continue;
    for (size_t at = replication::align_up(chunk.size()); at != 0;) {
      at -= kPageSize;
      const size_t size = std::min(kPageSize, chunk.size() - at);
      const uint8_t* leader = copies.of(0) + at;
      unsigned odd = 1;
      while (odd < copies.variants && std::memcmp(leader, copies.of(odd) + at, size) == 0) ++odd;
      if (odd < copies.variants) {
        const auto index = std::mismatch(leader, leader + size, copies.of(odd) + at).first - leader;
        first = {odd, chunk.start + at + index};
      } else if (std::memcmp(leader, copies.base() + at, size) != 0) {
        give_page(chunk.start + at, at, size, copies);
      }
      if (std::memcmp(copies.file() + at, copies.base() + at, size) == 0) continue;
      if (takes) {
        take_page(chunk.start + at, at, size, copies);
      } else {
        is_changed_outside_ = true;
      }
    }
  }
  return first;
}

// The bytes come from the monitor's copy, which is what was compared.
void HeldFile::give_page(uint64_t offset, size_t at, size_t size, Copies& copies) {
  const uint8_t* agreed = copies.of(0) + at;
  uint8_t* base = copies.base() + at;
  uint8_t* file = copies.file() + at;
  const std::vector<Range> runs = changed_runs(agreed, base, size);
  bool has_conflict = false;
  for (const Range& run : runs) {
    for (size_t index = run.start; index < run.end; ++index) {
      if (agreed[index] == base[index]) continue;
      has_conflict |= file[index] != base[index] && file[index] != agreed[index];
      file[index] = base[index] = agreed[index];
    }
  }
  if (has_conflict) complain_once("another process has changed the same bytes, and loses them");
  const auto write_run = [&](const Range& run) {
    return write_at(file_, file + run.start, run.size(), offset + run.start);
  };
  if (!std::ranges::all_of(std::views::reverse(runs), write_run) ||
      !write_at(object_.shadow(copies.variants), base, size, offset)) {
    error_ = errno;
    complain_once("stores cannot be written: " + error_text(error_));
  }
}

void HeldFile::take_page(uint64_t offset, size_t at, size_t size, Copies& copies) {
  const uint8_t* base = copies.base() + at;
  const uint8_t* file = copies.file() + at;
  // The base comes last.
  for (unsigned index = 0; index <= copies.variants; ++index) {
    uint8_t* page = copies.of(index) + at;
    for (size_t byte = 0; byte < size; ++byte) {
      if (file[byte] != base[byte]) page[byte] = file[byte];
    }
    if (!write_at(object_.shadow(index), page, size, offset)) {
      throw Failure(fmt::format("cannot fill a shadow of {}: {}", object_.name, error_text(errno)));
    }
  }
}

void HeldFile::complain_once(const std::string& message) {
  if (std::exchange(has_complained_, true)) return;
  run_.observer.complain(fmt::format("mapped file {}: {}", object_.name, message));
}

}  // namespace mvee
