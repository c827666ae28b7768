// The C++ library. Built by mvee-c++.
#include <atomic>
#include <barrier>
#include <future>
#include <iostream>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <stdexcept>

#include "tests/syncagents/programs/workers.h"

namespace {

uint64_t seen[kWorkers];

void see(long worker, uint64_t value) { seen[worker] = mixed(seen[worker], value); }

void run_and_print(void (*step)(long worker, int step)) {
  run_workers(step);
  print_order(mixed(mixed(seen[0], seen[1]), mixed(seen[2], seen[3])));
}

void atomics() {
  run_and_print([](long worker, int step) {
    static const long kFirst = worker;
    static std::atomic<int> counter;
    static std::atomic<bool> taken;
    static std::barrier meeting(kWorkers);
    see(worker, kFirst + counter++);
    while (taken.exchange(true)) taken.wait(true);
    taken = false;
    taken.notify_one();
    if (step % 50 == 0) meeting.arrive_and_wait();
  });
}

// Whoever drops the last reference frees the block, and so changes what malloc gives next.
void shared_pointers() {
  run_and_print([](long worker, int step) {
    static std::shared_ptr<long> newest = std::make_shared<long>(0);
    static std::shared_mutex mutex;
    thread_local std::weak_ptr<long> earlier;
    if (const auto still = earlier.lock()) see(worker, *still + still.use_count());
    if (step % 4 == 0) {
      auto fresh = std::make_shared<long>(worker);
      const std::unique_lock lock(mutex);
      newest.swap(fresh);
    } else {
      const std::shared_lock lock(mutex);
      earlier = newest;
    }
  });
}

struct Commas : std::numpunct<char> {
  char do_thousands_sep() const override { return ','; }
  std::string do_grouping() const override { return "\3"; }
};

void streams() {
  static const std::locale kGrouping(std::locale("C.UTF-8"), new Commas);
  run_workers([](long worker, int step) {
    std::ostringstream text;
    text.imbue(kGrouping);
    text << 1000 * worker + 1000;
    CHECK(text.str().size() == 5);
    if (step % 10 == 0) std::cout << "order " + text.str() + '\n';
  });
}

void exceptions() {
  run_and_print([](long worker, int step) {
    static std::mutex mutex;
    static std::exception_ptr last = std::make_exception_ptr(std::runtime_error("0"));
    std::exception_ptr own = std::make_exception_ptr(std::runtime_error(std::to_string(worker)));
    {
      const std::lock_guard lock(mutex);
      std::swap(own, last);
    }
    try {
      if (step % 100 == 0) std::async(std::launch::async, std::rethrow_exception, own).get();
      std::rethrow_exception(own);
    } catch (const std::runtime_error& error) {
      see(worker, *error.what());
    }
  });
}

}  // namespace

int main(int /*count*/, char** arguments) {
  static const scenario kScenarios[] = {{"atomics", atomics},
                                        {"shared_pointers", shared_pointers},
                                        {"streams", streams},
                                        {"exceptions", exceptions}};
  return run_scenario(kScenarios, COUNT(kScenarios), arguments);
}
