// The threads of a process, at a checkpoint and in a rollback.
//
// While one thread has the token at a rendezvous, each of the others is in a call or waits for its
// turn, alike in all variants. So a checkpoint only notes their registers, and a call in progress
// is made anew after a rollback.
#pragma once

#include "ghumvee/process/thread.h"

namespace mvee {

struct ThreadImage {
  std::vector<Registers> registers;
  std::vector<std::vector<uint8_t>> vector_registers;
  uint64_t blocked_signals = 0;
  PerVariant robust_list{};
  PerVariant clear_tid{};
  pid_t tid = 0;
  bool repeats_pass = false;  // it goes on with what may count as a pass of the location
};

// Each task must be stopped or frozen.
std::shared_ptr<const ThreadImage> make_image(Thread& thread, std::vector<Registers> registers,
                                              bool repeats_pass);
void apply_image(Thread& thread, const ThreadImage& image);

// Lends the token out for one turn if another thread's call that `matters` is over in the kernel,
// but not yet for the program. Returns whether it did.
bool let_calls_end(Thread& thread,
                   const std::function<bool(const replication::Ledger::Caller&)>& matters);

// A thread of the program. If it exits and a rollback needs it, another Thread takes its place.
struct Member {
  Thread* thread = nullptr;
  std::vector<Registers> call;  // while GHUMVEE runs one for it: how it was entered
  std::shared_ptr<const ThreadImage> latest;
  uint64_t calls_at_latest = 0;
  bool repeats_pass = false;
  bool is_parked = false;
  std::shared_ptr<const ThreadImage> destiny;  // once a rollback is over; null if it must exit
};

using CrewImage = std::map<std::shared_ptr<Member>, std::shared_ptr<const ThreadImage>>;

class Crew {
 public:
  const std::shared_ptr<Member>& member(Thread& thread);
  void thread_ended(Thread& thread);

  // `thread` has the token, and may lend it out meanwhile. Throws Unusable.
  CrewImage capture(Thread& thread, bool repeats_pass);

  // A rollback, in the order of these. The first returns once no task of the process runs.
  void recall(Thread& restorer);
  void reassign(Thread& restorer, const CrewImage& image);
  // For every thread, the restorer included. Returns when it may go on with the token.
  void rejoin(Thread& thread);
  [[nodiscard]] bool is_recalled() const { return restorer_ != nullptr; }

 private:
  std::shared_ptr<const ThreadImage> capture_other(Thread& thread);
  void resurrect(Thread& restorer, const std::shared_ptr<Member>& member);

  std::map<const Thread*, std::shared_ptr<Member>> members_;
  Thread* restorer_ = nullptr;
};

}  // namespace mvee
