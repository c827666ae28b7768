#include "ghumvee/tracee/tracer.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "ghumvee/base/error.h"

namespace mvee {

struct Fiber {
  static constexpr size_t kStackSize = size_t{1} << 20;
  static constexpr size_t kGuardSize = size_t{1} << 16;

  explicit Fiber(std::function<void()> function)
      : body(std::move(function)),
        stack(mmap(nullptr, kStackSize, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0)) {
    if (stack == MAP_FAILED) throw Failure("cannot map a stack: " + error_text(errno));
    mprotect(stack, kGuardSize, PROT_NONE);
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() { munmap(stack, kStackSize); }

  std::function<void()> body;
  void* stack;
  ucontext_t context{};
  std::list<Fiber>::iterator self;
  bool is_ready = false;
};

namespace {

constexpr size_t kFewTasks = 64;
constexpr int kOwnTracees = __WALL | __WNOTHREAD;

// A signal handler can reach nothing else.
thread_local volatile sig_atomic_t timer_has_fired = 0;

timespec to_timespec(Clock::duration duration) {
  const int64_t nanoseconds = std::chrono::nanoseconds(duration).count();
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

// The timer repeats, because its first signal may come just before waitpid instead of during it.
void set_timer(timer_t timer, Clock::time_point when) {
  itimerspec setting{};
  if (when != kNever) {
    setting = {to_timespec(std::chrono::milliseconds(1)), to_timespec(when.time_since_epoch())};
  }
  timer_settime(timer, TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace

Tracer::Tracer() {
  struct sigaction action {};
  action.sa_handler = [](int) { timer_has_fired = 1; };
  sigaction(kTracerSignal, &action, nullptr);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, kTracerSignal);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kTracerSignal;
  event._sigev_un._tid = gettid();
  check(timer_create(CLOCK_MONOTONIC, &event, &timer_), "create a timer");
}

Tracer::~Tracer() { timer_delete(timer_); }

Fiber* Tracer::start(std::function<void()> body) {
  Fiber& fiber = fibers_.emplace_front(std::move(body));
  fiber.self = fibers_.begin();
  getcontext(&fiber.context);
  fiber.context.uc_stack = {.ss_sp = fiber.stack, .ss_size = Fiber::kStackSize};
  fiber.context.uc_link = &scheduler_;
  // glibc passes whole registers on x86-64 and arm64.
  makecontext(&fiber.context, reinterpret_cast<void (*)()>(&enter), 1, this);
  wake(&fiber);
  return &fiber;
}

void Tracer::enter(Tracer* tracer) {
  Fiber* fiber = tracer->current_;
  std::exchange(fiber->body, nullptr)();
}

void Tracer::post(std::function<void()> action) {
  const std::lock_guard lock(posted_mutex_);
  posted_.push_back(std::move(action));
  has_posted_ = true;
  set_timer(timer_, Clock::now());
}

void Tracer::run() {
  while (!fibers_.empty()) {
    current_ = next_ready();
    swapcontext(&scheduler_, &current_->context);
    std::erase(ready_, current_);
    fibers_.erase(current_->self);
  }
}

void Tracer::wait(Clock::time_point deadline) {
  Fiber* const self = current_;
  if (deadline != kNever) {
    deadlines_.emplace(deadline, self);
    if (deadline < armed_for_) arm_timer(deadline);
  }
  current_ = next_ready();
  if (current_ != self) swapcontext(&self->context, &current_->context);
  if (deadline != kNever) deadlines_.erase({deadline, self});
}

void Tracer::wake(Fiber* fiber) {
  if (fiber != nullptr && !std::exchange(fiber->is_ready, true)) ready_.push_back(fiber);
}

Fiber* Tracer::next_ready() {
  while (ready_.empty()) await_event();
  Fiber* const fiber = ready_.front();
  ready_.pop_front();
  fiber->is_ready = false;
  return fiber;
}

void Tracer::expect(pid_t tid, bool is_certain) {
  constexpr size_t kRemembered = 6;
  expected_ = is_certain ? tid : 0;
  if (mailboxes_.size() <= kFewTasks) return;
  std::erase(likely_, tid);
  if (likely_.size() == kRemembered) likely_.pop_back();
  likely_.push_front(tid);
}

// Tries for about as long as one look at all tasks would take. Now and then that look is made
// anyway, so that no task goes unnoticed.
bool Tracer::poll_likely_tasks() {
  constexpr unsigned kPollsBetweenLooks = 256;
  if (++polls_ % kPollsBetweenLooks == 0) return false;
  for (size_t round = 0; round <= mailboxes_.size() / kFewTasks && !likely_.empty(); ++round) {
    for (const pid_t tid : likely_) {
      int status = 0;
      if (waitpid(tid, &status, kOwnTracees | WNOHANG) != tid) continue;
      dispatch(tid, status);
      std::erase(likely_, tid);
      return true;
    }
    sched_yield();
  }
  return false;
}

void Tracer::await_event() {
  if (has_posted_ || timer_has_fired != 0) return on_timer();
  if (mailboxes_.size() > kFewTasks && poll_likely_tasks()) return;
  // While a lone thread stops often, the task resumed last is the last to be needed, and waking up
  // for the others first costs a switch each. The other fiber is then the one that watches
  // placement, whose timer bounds the wait if that guess is wrong.
  const auto is_busy = [this] {
    if (fibers_.size() != 2 || deadlines_.size() != 1) return false;
    return std::ranges::none_of(mailboxes_, [&](const auto& entry) {
      return entry.second->reader == deadlines_.begin()->second;
    });
  };
  int status = 0;
  const pid_t expected = std::exchange(expected_, 0);
  const pid_t tid = waitpid(expected != 0 && is_busy() ? expected : -1, &status, kOwnTracees);
  if (tid < 0 && expected != 0) return;
  if (tid > 0) {
    dispatch(tid, status);
  } else if (errno == ECHILD) {
    pause();
  }
}

void Tracer::dispatch(pid_t tid, int status) {
  std::shared_ptr<Mailbox> box = mailbox(tid);
  unsigned long former = tid;
  if (status >> 16 == PTRACE_EVENT_EXEC) ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &former);
  if (static_cast<pid_t>(former) != tid) {
    // A thread that executes a program takes the place of the main thread, which just vanishes.
    box->death = Mailbox::kReplaced;
    wake(box->reader);
    box = mailbox(static_cast<pid_t>(former));
    forget(*box);
    box->tid = tid;
    mailboxes_[tid] = box;
  }
  if (WIFSTOPPED(status)) {
    box->stops.push_back(status);
  } else {
    box->death = status;
    if (box.use_count() > 2) forget(*box);  // its id may be used again at once
  }
  wake(box->reader);
}

void Tracer::on_timer() {
  timer_has_fired = 0;
  const Clock::time_point now = Clock::now();
  auto next = deadlines_.begin();
  for (; next != deadlines_.end() && next->first <= now; ++next) wake(next->second);
  arm_timer(next == deadlines_.end() ? kNever : next->first);
  if (has_posted_) {
    std::unique_lock lock(posted_mutex_);
    const std::vector<std::function<void()>> actions = std::exchange(posted_, {});
    has_posted_ = false;
    lock.unlock();
    for (const std::function<void()>& action : actions) action();
  }
}

void Tracer::arm_timer(Clock::time_point when) {
  armed_for_ = when;
  set_timer(timer_, when);
}

std::shared_ptr<Mailbox> Tracer::mailbox(pid_t tid) {
  std::shared_ptr<Mailbox>& box = mailboxes_[tid];
  if (!box) box = std::make_shared<Mailbox>(Mailbox{.tid = tid});
  return box;
}

void Tracer::forget(const Mailbox& mailbox) {
  const auto found = mailboxes_.find(mailbox.tid);
  if (found != mailboxes_.end() && found->second.get() == &mailbox) mailboxes_.erase(found);
}

}  // namespace mvee
