#include "ghumvee/recovery/snapshot.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <cstring>

#include "ghumvee/recovery/mappings.h"
#include "ghumvee/recovery/unusable.h"

namespace mvee {
namespace {

using replication::kPageSize;
using replication::kReadWrite;

// The fastest way in that the mapping's protection allows.
class Access {
 public:
  Access(const Task& task, const Mapping& mapping) : memory_(task.memory()) {
    if ((mapping.protection & kReadWrite) == kReadWrite) return;
    file_.emplace(open(fmt::format("/proc/{}/mem", task.tid()).c_str(), O_RDWR | O_CLOEXEC));
  }

  void read(uint64_t address, uint8_t* to, ssize_t size) const {
    require(file_ ? pread(file_->get(), to, size, static_cast<off_t>(address)) == size
                  : memory_.read(address, to, size));
  }
  void write(uint64_t address, const uint8_t* from, ssize_t size) const {
    require(file_ ? pwrite(file_->get(), from, size, static_cast<off_t>(address)) == size
                  : memory_.write(address, from, size));
  }

 private:
  static void require(bool succeeded) {
    if (!succeeded) throw Unusable{"mvee cannot copy its memory"};
  }

  Memory memory_;
  std::optional<Descriptor> file_;
};

// Changed pages lie scattered, so many are copied with one pair of calls.
class Batch {
 public:
  Batch(const Task& from, const Task& to) : from_(from.tid()), to_(to.tid()) {}

  void add(Range range) {
    while (range.size() != 0) {
      const uint64_t size = std::min(range.size(), buffer_.size() - size_);
      parts_[count_++] = {reinterpret_cast<void*>(range.start), size};
      range.start += size;
      size_ += size;
      if (size_ == buffer_.size()) flush();
    }
  }

  void flush() {
    const auto size = static_cast<ssize_t>(size_);
    const iovec here{buffer_.data(), std::exchange(size_, 0)};
    const size_t count = std::exchange(count_, 0);
    if (count != 0 && (process_vm_readv(from_, &here, 1, parts_.data(), count, 0) != size ||
                       process_vm_writev(to_, &here, 1, parts_.data(), count, 0) != size)) {
      throw Unusable{"mvee cannot copy its memory"};
    }
  }

 private:
  static constexpr size_t kPages = 32;

  pid_t from_;
  pid_t to_;
  size_t size_ = 0;
  size_t count_ = 0;
  std::array<iovec, kPages> parts_;
  std::array<uint8_t, kPages * kPageSize> buffer_;
};

enum class Remedy : uint8_t { Copy, Compare, Discard };

struct Repair {
  Range range;
  Remedy remedy;
  const Mapping* mapping;
};

}  // namespace

Snapshot::Snapshot(Thread& thread, unsigned variant)
    : variant_(variant),
      is_programs_child_(variant == 0 && thread.process->pid() != thread.run.first_process()) {
  Task& task = thread.task(variant);
  // A child without an exit signal is invisible to wait. Where it can, it becomes mvee's instead.
  const uint64_t flags = CLONE_FILES | (is_programs_child_ ? 0 : CLONE_PARENT);
  pid_ = require_call(task, "fork it", SYS_clone, {flags});
  fork_ = std::make_unique<Task>(thread.tracer(), task.child(), task.runtime());
}

void Snapshot::kill() {
  if (fork_->death()) return;
  // It has inherited the variants' core, which its death need not take from them.
  cpu_set_t elsewhere;
  if (sched_getaffinity(getpid(), sizeof elsewhere, &elsewhere) == 0) {
    CPU_CLR(sched_getcpu(), &elsewhere);
    sched_setaffinity(fork_->tid(), sizeof elsewhere, &elsewhere);
  }
  ::kill(fork_->tid(), SIGKILL);
}

bool Snapshot::bury(Thread& thread, bool waits) {
  while (waits && !fork_->death()) {
    fork_->listen();
    thread.tracer().wait();
  }
  if (!fork_->death()) return false;
  if (is_programs_child_ && !thread.leader().death()) {
    thread.leader().call(SYS_wait4, {pid_, 0, WNOHANG | __WALL});
  }
  return true;
}

// The program cannot have changed its code, and the monitor's changes to it are to stay.
void Snapshot::survey(const Thread& thread) {
  std::vector<Mapping> mappings = program_mappings(thread, variant_, *fork_);
  data_.clear();
  for (const Mapping& mapping : mappings) {
    const CodeMapping* code = thread.space().code_at(thread.run.variants[variant_].map.translate(
        mapping.range.start, thread.run.variants[0].map));
    if (!mapping.shared && (code == nullptr || code->was_writable)) data_.push_back(mapping.range);
  }
  own_ = find_own_pages(fork_->tid(), data_);
  mappings_ = std::move(mappings);
}

void Snapshot::restore(Thread& thread, Changes changes) {
  if (mappings_.empty() && !fork_->death()) survey(thread);
  if (mappings_.empty() || fork_->death()) throw Unusable{"its process has been killed"};
  if (changes.mappings) restore_mappings(thread, variant_, mappings_);
  const OwnPages present = find_own_pages(thread.task(variant_).tid(), data_);
  restore_pages(thread, !changes.sharing && !(changes.mappings && present.may_hold_zero_page),
                present);
  // Pages that a dying fork no longer shared would have been missed.
  if (fork_->memory().get<char>(fork_->runtime().scratch()) == std::nullopt) {
    throw Unusable{"its process has been killed"};
  }
}

void Snapshot::restore_pages(Thread& thread, bool trusts_sharing, const OwnPages& present) {
  std::vector<Repair> repairs;
  const Mapping* mapping = mappings_.data();
  const auto add = [&](uint64_t address, Remedy remedy) {
    while (mapping->range.end <= address) ++mapping;
    if (repairs.empty() || repairs.back().range.end != address || repairs.back().remedy != remedy ||
        repairs.back().mapping != mapping) {
      repairs.push_back({{address, address}, remedy, mapping});
    }
    repairs.back().range.end += kPageSize;
  };
  auto now = present.pages.begin();
  const auto add_new_pages_below = [&](uint64_t end) {
    for (; now != present.pages.end() && now->address < end; ++now) {
      add(now->address, Remedy::Discard);
    }
  };
  for (const OwnPages::Page& page : own_.pages) {
    add_new_pages_below(page.address);
    const bool is_there = now != present.pages.end() && now->address == page.address;
    if (!is_there || !now->is_shared) {
      add(page.address, Remedy::Copy);
    } else if (!trusts_sharing) {
      add(page.address, Remedy::Compare);
    }
    if (is_there) ++now;
  }
  add_new_pages_below(UINT64_MAX);

  // A call in the variant costs as much as copying several pages, but gives their memory back.
  constexpr uint64_t kWorthDiscarding = 8 * kPageSize;
  Task& task = thread.task(variant_);
  Batch batch(*fork_, task);
  for (const auto& [range, remedy, owner] : repairs) {
    if (remedy == Remedy::Discard && range.size() >= kWorthDiscarding &&
        task.call(SYS_madvise, {range.start, range.size(), MADV_DONTNEED}) == 0) {
      continue;
    }
    if (remedy != Remedy::Compare && (owner->protection & kReadWrite) == kReadWrite) {
      batch.add(range);
    } else {
      copy(task, *owner, range, remedy == Remedy::Compare);
    }
  }
  batch.flush();
}

void Snapshot::copy(Task& to, const Mapping& mapping, Range range, bool compares) const {
  std::array<uint8_t, 16 * kPageSize> saved;
  std::array<uint8_t, saved.size()> present;
  const Access source(*fork_, mapping);
  const Access target(to, mapping);
  for (uint64_t address = range.start; address < range.end; address += saved.size()) {
    const auto size = static_cast<ssize_t>(std::min(saved.size(), range.end - address));
    source.read(address, saved.data(), size);
    if (!compares) {
      target.write(address, saved.data(), size);
      continue;
    }
    target.read(address, present.data(), size);
    for (ssize_t at = 0; at < size; at += kPageSize) {
      if (std::memcmp(&saved[at], &present[at], kPageSize) == 0) continue;
      target.write(address + at, &saved[at], kPageSize);
    }
  }
}

}  // namespace mvee
