#include "ghumvee/process/counterparts.h"

#include <sys/syscall.h>

#include "ghumvee/process/thread.h"

namespace mvee {

void Counterparts::remember(const Thread& thread) {
  using Kind = replication::Item::Kind;
  constexpr size_t kGeneration = 65536;
  if (thread.run.settings.keeps_offsets()) return;
  const uint64_t number = thread.arrivals[0].number;
  const bool keeps_addresses = number == SYS_rt_sigaction || number == SYS_set_robust_list;
  const std::vector<Piece>& pieces = thread.arrivals[0].record.pieces();
  for (size_t index = 0; index < pieces.size(); ++index) {
    const replication::Item& item = pieces[index].item;
    if (item.kind != Kind::Cookie && (item.kind != Kind::Address || !keeps_addresses)) continue;
    Words words{};
    bool is_needed = thread.run.variants[0].map.contains(item.value);
    for (unsigned variant = 0; variant < thread.size(); ++variant) {
      const std::vector<Piece>& own = thread.arrivals[variant].record.pieces();
      words[variant] = index < own.size() ? own[index].item.value : item.value;
      is_needed |= words[variant] != item.value;
    }
    if (!is_needed) continue;
    const std::lock_guard lock(mutex_);
    if (recent_.size() >= kGeneration) older_ = std::exchange(recent_, {});
    recent_[{item.value, thread.process->pid()}] = words;
  }
}

uint64_t Counterparts::of(const Thread& thread, uint64_t word, unsigned variant) const {
  const std::lock_guard lock(mutex_);
  for (const Table* table : {&recent_, &older_}) {
    const auto found = table->find({word, thread.process->pid()});
    if (found != table->end()) return found->second[variant];
  }
  // It may have been inherited, or sent by another process.
  for (const Table* table : {&recent_, &older_}) {
    const auto found = table->lower_bound({word, 0});
    if (found != table->end() && found->first.first == word) return found->second[variant];
  }
  return thread.run.translate(word, variant);
}

}  // namespace mvee
