// The heart of GHUMVEE: wait until every variant of a thread has stopped, check that they agree,
// and act once for all of them.
#pragma once

#include "ghumvee/lockstep/watchdog.h"
#include "ghumvee/process/thread.h"

namespace mvee {

class Rendezvous {
 public:
  explicit Rendezvous(Thread& thread)
      : thread_(thread), nodes_(thread.run.nodes), watchdog_(thread) {}

  // Leaves all variants stopped, for resume_all, unless it returns false.
  bool meet();
  [[nodiscard]] std::optional<uint64_t> waiting_mask() const { return waiting_mask_; }

  // Deals with a stop that concerns one variant alone, or records the variant's arrival.
  void receive(unsigned variant, const Stop& stop);
  // After an arrival: the program may have taken the register through which IP-MON is reached.
  void check_ipmon_base();
  // Moves all variants past the call or the trapped instruction at which they have arrived.
  void complete(int64_t result);

 private:
  void await_arrivals();
  bool poll_variants();
  void receive_call(unsigned variant);
  void receive_fault(unsigned variant, const siginfo_t& signal);
  [[nodiscard]] bool is_private(unsigned variant) const;
  void note_private_call();
  bool await_private_call(unsigned variant, Clock::time_point end);
  void run_private_call(unsigned variant);
  void recover_ipmon(unsigned variant, int signal);
  void check_against_log(std::optional<uint64_t> trap);
  void compare_kinds(unsigned variant) const;
  int compare_arguments(unsigned tolerated);
  std::optional<int64_t> take_completed();
  void speed_up_hot_sites();
  void do_call();
  void do_tsc_read(std::optional<int64_t> ticks);
  void do_random_read();
  void do_spin();
  void trap_seen_pause();
  void take_turns();

  Thread& thread_;
  Nodes* nodes_;
  Watchdog watchdog_;
  std::vector<uint64_t> hot_sites_;
  std::optional<uint64_t> waiting_mask_;
};

}  // namespace mvee
