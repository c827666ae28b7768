// IP-MON's own writer and reader of the log, under a seeded scheduler in place of the kernel's.
// It may switch tasks at each of their system calls and between any two steps below, but not within
// a step, so the order of single loads and stores is left to the tests on real cores.
#include <gtest/gtest.h>
#include <ucontext.h>

#include <cstring>
#include <deque>
#include <random>

#include "ghumvee/base/shared_memory.h"
#include "ipmon/log_reader.h"
#include "ipmon/log_writer.h"

namespace mvee::ipmon {
namespace {

using replication::Entry;
using replication::Ring;
using replication::Seat;

class Scheduler {
 public:
  static inline Scheduler* active = nullptr;

  explicit Scheduler(uint64_t seed) : random(seed) { active = this; }

  void add(std::function<void()> body) {
    Task& task = tasks_.emplace_back();
    task.body = std::move(body);
    task.weight = 1U << random() % 6;  // so that some run far ahead of others
    getcontext(&task.context);
    task.context.uc_stack = {.ss_sp = task.stack.data(), .ss_size = task.stack.size()};
    makecontext(&task.context, enter, 0);
  }

  // Returns when every task has ended or sleeps for good, as after a lost wake-up.
  void run() {
    const auto is_awake = [](const Task& task) { return task.sleeps_on == 0; };
    while (std::ranges::any_of(tasks_, is_awake)) {
      current_ = &tasks_[random() % tasks_.size()];
      if (is_awake(*current_) && random() % 32 < current_->weight) {
        swapcontext(&own_, &current_->context);
      }
    }
  }

  void yield() { swapcontext(&current_->context, &own_); }
  void may_yield() {
    if (random() % 3 == 0) yield();
  }
  void sleep_on(uint64_t word) {
    current_->sleeps_on = word;
    yield();
  }
  void wake(uint64_t word) {
    for (Task& task : tasks_) {
      if (task.sleeps_on == word) task.sleeps_on = 0;
    }
  }

  std::mt19937_64 random;

 private:
  struct Task {
    std::function<void()> body;
    unsigned weight = 1;
    uint64_t sleeps_on = 0;
    ucontext_t context{};
    std::vector<char> stack = std::vector<char>(256 * 1024);
  };

  static void enter() {
    active->current_->body();
    active->sleep_on(UINT64_MAX);
  }

  std::deque<Task> tasks_;
  Task* current_ = nullptr;
  ucontext_t own_{};
};

}  // namespace

extern "C" int64_t ipmon_own_call(uint64_t number, const uint64_t* args) {
  Scheduler& scheduler = *Scheduler::active;
  scheduler.yield();
  if (number == SYS_clock_gettime) {
    // Some yields then seem slow, after which a waiter sleeps instead.
    static_cast<timespec*>(pointer_to(args[1]))->tv_sec = scheduler.random() % 8 == 0 ? 1 : 0;
  } else if (number == SYS_futex && args[1] == FUTEX_WAKE) {
    scheduler.wake(args[0]);
  } else if (number == SYS_futex && args[3] == 0 &&
             static_cast<replication::Bell*>(pointer_to(args[0]))->word == args[2]) {
    scheduler.sleep_on(args[0]);
  }
  return 0;
}

namespace {

// Threads that make calls in several variants. Each variant notes the order of its entries.
class Program {
 public:
  static constexpr int kCalls = 40;

  Program(uint64_t seed, unsigned variants, Seat threads) : orders(variants), scheduler_(seed) {
    block_->token.request(0);
    for (unsigned variant = 0; variant < variants; ++variant) {
      for (Seat seat = 0; seat < threads; ++seat) {
        ThreadBlock& thread = threads_.emplace_back();
        thread.group = &*block_;
        thread.variant = variant;
        thread.variants = variants;
        thread.seat = seat;
        scheduler_.add([this, &thread] { thread.variant == 0 ? lead(thread) : follow(thread); });
      }
    }
    scheduler_.run();
  }

  [[nodiscard]] uint64_t bytes_logged() const { return block_->end; }

  std::vector<std::vector<std::pair<Seat, int64_t>>> orders;

 private:
  static const uint8_t* payload_for(int64_t serial) {
    static const auto kNoise = [] {
      std::vector<uint8_t> noise(2 * Ring::kMaxPayload);
      std::ranges::generate(noise, std::mt19937(1));
      return noise;
    }();
    return &kNoise[serial];
  }

  Entry& append(LogWriter& log, Seat seat, Entry::Kind kind) {
    const uint32_t size = draw(draw(8) == 0 ? Ring::kMaxPayload : 100);
    const auto serial = static_cast<int64_t>(orders[0].size());
    Entry& entry = log.begin_entry(kind, serial);
    scheduler_.may_yield();
    std::memcpy(entry.payload(), payload_for(serial), size);
    log.end_entry(size);
    orders[0].emplace_back(seat, serial);
    scheduler_.may_yield();
    return entry;
  }

  // A thread begins as one that comes back from a call, and ends in a call that never returns.
  void lead(ThreadBlock& thread) {
    LogWriter log(thread);
    if (thread.seat != 0) log.acquire_token();
    for (int call = 1; call <= kCalls; ++call) {
      append(log, thread.seat, Entry::Kind::Result);
      log.publish();
      Entry& request = append(log, thread.seat, Entry::Kind::Call);
      const bool blocks = call == kCalls || draw(3) == 0;
      if (draw(3) == 0) {
        const bool ends_turn = blocks && draw(2) == 0;
        if (ends_turn) request.flags |= Entry::kLastOfTurn;
        log.await_agreement();
        for (const auto& order : orders) {
          EXPECT_EQ(order.size(), orders[0].size()) << "an effect overtook a follower";
        }
        if (ends_turn) block_->batons_free = 1;
      }
      if (!blocks) continue;
      log.release_token();
      scheduler_.yield();
      if (call != kCalls) log.acquire_token();
    }
  }

  void follow(ThreadBlock& thread) {
    LogReader log(thread);
    sleep_until(thread, block_->seat(thread.seat).turn[thread.variant],
                [&] { return block_->readers[thread.variant].baton == thread.seat; });
    for (;;) {
      const Entry& entry = log.await_own_entry();
      scheduler_.may_yield();
      EXPECT_EQ(std::memcmp(entry.payload(), payload_for(entry.value), entry.payload_size), 0);
      orders[thread.variant].emplace_back(thread.seat, entry.value);
      (entry.flags & Entry::kLastOfTurn) != 0 ? log.consume_last_of_turn(entry)
                                              : log.consume(entry);
      scheduler_.may_yield();
    }
  }

  uint32_t draw(uint32_t limit) { return scheduler_.random() % limit; }

  Scheduler scheduler_;
  SharedMemory<replication::GroupBlock> block_{false};
  std::deque<ThreadBlock> threads_;
};

TEST(Log, KeepsItsOrderUnderAnyInterleaving) {
  const unsigned seeds = getenv("MVEE_TEST_FULL") != nullptr ? 300 : 60;
  uint64_t laps = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    const Seat threads = seed % 4 + 1;
    const Program program(seed, seed % 3 + 2, threads);
    ASSERT_EQ(program.orders[0].size(), size_t{2} * Program::kCalls * threads);
    for (const auto& order : program.orders) ASSERT_EQ(order, program.orders[0]);
    laps += program.bytes_logged() / Ring::kSize;
  }
  EXPECT_GT(laps, seeds) << "the ring must have wrapped";
}

}  // namespace
}  // namespace mvee::ipmon
