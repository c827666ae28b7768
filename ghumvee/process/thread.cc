#include "ghumvee/process/thread.h"

#include "ghumvee/process/signals.h"
#include "ipmon/thread_block.h"

namespace mvee {

Thread::Thread(Run& owner, std::shared_ptr<Process> in, replication::Seat number, Station& home,
               const std::vector<pid_t>& tids)
    : run(owner), process(std::move(in)), seat(number), arrivals(tids.size()), station_(&home) {
  for (unsigned variant = 0; variant < tids.size(); ++variant) {
    tasks.push_back(
        std::make_unique<Task>(home.tracer, tids[variant], run.variants[variant].runtime));
  }
  visible_tid = tids[0];
  leader().signal_policy = [this](siginfo_t& signal) { return decide_fate(*this, signal); };
  leader().on_job_stop = [this](int signal) {
    // The shell must see its job stop. But whoever else sends SIGSTOP to the program's own pid will
    // send SIGCONT there too, and a stopped monitor would never notice that.
    const bool is_job_stop = signal != SIGSTOP || (stopped_itself && run.processes().size() == 1);
    if (leader().tid() != run.first_process() || !is_job_stop) return;
    run.relay.forget(signal);
    run.on_job_stop(signal);
  };
}

void Thread::set_result(int64_t result) const {
  for (const auto& task : tasks) task->registers.set_result(result);
}

void Thread::patch(uint64_t address, std::span<const uint8_t> bytes) const {
  for (unsigned variant = 0; variant < size(); ++variant) {
    task(variant).patch(run.translate(address, variant), bytes);
  }
}

void Thread::compare_records() const {
  for (unsigned variant = 1; variant < size(); ++variant) {
    if (const std::optional<Difference> difference = difference_from(variant)) {
      throw Divergence{Divergence::Cause::Arguments, variant, difference};
    }
  }
}

std::optional<Difference> Thread::difference_from(unsigned variant,
                                                  unsigned skipped_arguments) const {
  const auto agree = [this, variant](const replication::Item& leader,
                                     const replication::Item& own) {
    // Runtimes draw their hints at random, and one may happen to lie in a variant's slice.
    const bool is_hint = arrivals[0].number == SYS_mmap && leader.argument == 0 &&
                         (arrivals[0].record.arguments()[3] & replication::kAnyFixed) == 0;
    return (is_hint && leader.value == own.value) || space().agree(variant, leader, own);
  };
  return first_difference(arrivals[0].record, arrivals[variant].record, agree, skipped_arguments);
}

Registers Thread::program_registers(unsigned variant) const {
  const Task& stopped = task(variant);
  Registers registers = stopped.registers;
  for (const auto& [address, site] : space().sites) {
    if (registers.pc() - site.trampoline[variant] < site.trampoline_size) {
      registers.pc() = run.translate(site.jump, variant);
    }
  }
  if (!stopped.runtime().in_ipmon(registers.pc()) || stopped.ipmon_block == 0) return registers;
  const bool on_hidden_stack = stopped.ipmon_block - registers.sp() < ipmon::kThreadMappingSize;
  const auto block = stopped.memory().get<ipmon::ThreadBlock>(stopped.ipmon_block);
  const auto frame = stopped.memory().get<ipmon::Frame>(stopped.ipmon_block - sizeof(ipmon::Frame));
  if (!block || !frame) return registers;
  registers.pc() = block->target;
  if (!on_hidden_stack) return registers;
  registers.sp() = block->program_stack;
  if (stopped.ipmon_block - stopped.registers.sp() < sizeof *frame) return registers;
  registers.take_saved(*frame);
  return registers;
}

void Thread::report_gap(const std::string& code, const std::string& path,
                        const std::string& message) const {
  run.observer.gap({code, path, message}, process->is_first_program);
}

void Thread::release_token() {
  group().release(seat);
  leave_monitor();
}

void Thread::acquire_token() {
  Group::acquire(*this);
  enter_monitor();
}

void Thread::enter_monitor() {
  if (!space().is_parallel() || space().in_monitor == this) return;
  if (space().in_monitor == nullptr) {
    space().in_monitor = this;
  } else {
    space().awaiting_monitor.push_back(this);
  }
  while (space().in_monitor != this) wait();
}

void Thread::leave_monitor() {
  if (!process->space) return;
  std::deque<Thread*>& waiting = space().awaiting_monitor;
  std::erase(waiting, this);
  if (space().in_monitor != this) return;
  space().in_monitor = nullptr;
  if (waiting.empty()) return;
  space().in_monitor = waiting.front();
  waiting.front()->wake();
  waiting.pop_front();
}

void Thread::settle(Station& home) {
  {
    const std::lock_guard lock(mutex_);
    station_ = &home;
    fiber_ = home.tracer.current();
  }
  home.placement.adopt(*this);
  run.thread_started(*this);
}

void Thread::leave() {
  run.thread_ended(*this);
  station_->placement.forget(*this);
  const std::lock_guard lock(mutex_);
  fiber_ = nullptr;
}

void Thread::wake() {
  const std::lock_guard lock(mutex_);
  if (fiber_ == nullptr) return;
  if (tracer().is_this_thread()) return tracer().wake(fiber_);
  tracer().post([self = weak_from_this()] {
    if (const std::shared_ptr<Thread> thread = self.lock()) thread->wake();
  });
}

void Thread::send_errand(std::function<void(Thread&)> errand) {
  {
    const std::lock_guard lock(mutex_);
    errands_.push_back(std::move(errand));
    has_errands_ = true;
  }
  wake();
}

void Thread::run_errands() {
  if (!has_errands_) return;
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void(Thread&)>> errands = std::exchange(errands_, {});
  has_errands_ = false;
  lock.unlock();
  for (const auto& errand : errands) errand(*this);
}

void Thread::wait(Clock::time_point deadline) {
  const auto check_alive = [this] {
    for (const auto& task : tasks) {
      if (task->death()) throw TaskGone{};
      task->check_recalled();
      task->listen();
    }
  };
  check_alive();
  if (!has_errands_) tracer().wait(deadline);
  check_alive();
  run_errands();
}

}  // namespace mvee
