// One thread of the monitor: an event loop over the tasks that it traces.
//
// Each set of equivalent tasks is served by a fiber, so that a handler which spans many stops is
// straight-line code. Fibers switch only in wait(), so those of one tracer need no locks. A fiber
// that waits runs the event loop itself, so a lone one never pays for a switch.
#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <unordered_map>
#include <vector>

namespace mvee {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();

// Interrupts a tracer's waitpid. Nothing else on Linux uses it.
inline constexpr int kTracerSignal = SIGSTKFLT;

struct Fiber;

// What waitpid has said about one task.
struct Mailbox {
  static constexpr int kReplaced = -1;  // in `death`: by another thread's execve

  pid_t tid = 0;
  std::deque<int> stops;
  std::optional<int> death;
  Fiber* reader = nullptr;
};

class Tracer {
 public:
  // Belongs to the calling thread.
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // `body` must not throw, and must not wait inside a catch block.
  Fiber* start(std::function<void()> body);
  // For other threads, which must know that a fiber is still alive: runs `action` in the event
  // loop, where it cannot wait.
  void post(std::function<void()> action);
  [[nodiscard]] bool is_this_thread() const { return thread_ == std::this_thread::get_id(); }
  // Returns when the last fiber has ended.
  void run();

  [[nodiscard]] Fiber* current() const { return current_; }
  // May return early; callers check their condition in a loop.
  void wait(Clock::time_point deadline = kNever);
  void wake(Fiber* fiber);

  // A new task may stop before its parent has named it, so a mailbox can already hold something.
  std::shared_ptr<Mailbox> mailbox(pid_t tid);
  void forget(const Mailbox& mailbox);
  // Looking at one task is cheap, while waiting for any takes time in the number of tasks.
  // `is_certain` if it will stop again before it does much else.
  void expect(pid_t tid, bool is_certain);

 private:
  static void enter(Tracer* tracer);
  Fiber* next_ready();
  void await_event();
  bool poll_likely_tasks();
  void dispatch(pid_t tid, int status);
  void on_timer();
  void arm_timer(Clock::time_point when);

  std::thread::id thread_ = std::this_thread::get_id();
  ucontext_t scheduler_{};
  std::list<Fiber> fibers_;
  std::deque<Fiber*> ready_;
  std::set<std::pair<Clock::time_point, Fiber*>> deadlines_;
  Fiber* current_ = nullptr;
  std::unordered_map<pid_t, std::shared_ptr<Mailbox>> mailboxes_;
  pid_t expected_ = 0;
  std::deque<pid_t> likely_;
  unsigned polls_ = 0;
  timer_t timer_{};
  Clock::time_point armed_for_ = kNever;

  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
  std::atomic<bool> has_posted_ = false;
};

}  // namespace mvee
