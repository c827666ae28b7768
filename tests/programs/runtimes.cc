// Threads and randomness as the C++ library and OpenMP provide them.
#include <atomic>
#include <random>
#include <thread>

#include "tests/programs/scenario.h"

namespace {

void use_atomics() {
  struct Node {
    int owner;
    Node* next;
  };
  constexpr int kThreads = 4, kNodes = 200;
  static Node nodes[kThreads][kNodes];
  std::atomic<Node*> top = nullptr;
  std::atomic<bool> go = false;
  {
    std::jthread threads[kThreads];
    for (int owner = 0; owner < kThreads; ++owner) {
      threads[owner] = std::jthread([&, owner] {
        go.wait(false);
        for (Node& node : nodes[owner]) {
          node = {owner, top.load()};
          while (!top.compare_exchange_weak(node.next, &node)) std::this_thread::yield();
          std::this_thread::yield();
        }
      });
    }
    go = true;
    go.notify_all();
  }
  int owners[kThreads * kNodes];
  int count = 0;
  for (const Node* node = top; node != nullptr; node = node->next) owners[count++] = node->owner;
  CHECK(count == kThreads * kNodes);
  require_equal_in_variants(owners, sizeof owners);
}

// Unwinding stops silently at a frame without tables, such as one of the monitor's.
void cancel_with_destructors() {
  static int channel[2];
  static bool destroyed = false;
  struct Guard {
    ~Guard() { destroyed = true; }
  };
  CHECK(pipe(channel) == 0);
  const pthread_t thread = start_thread(
      [](void*) -> void* {
        const Guard guard;
        warm_up_read_and_write();
        char byte = 0;
        CHECK(read(channel[0], &byte, 1) == 1);
        return nullptr;
      },
      nullptr);
  usleep(20000);
  CHECK(pthread_cancel(thread) == 0 && result_of(thread) == PTHREAD_CANCELED && destroyed);
}

void use_openmp() {
  long sum = 0;
  for (int round = 0; round < 10; ++round) {
#pragma omp parallel for num_threads(2) schedule(dynamic, 10) reduction(+ : sum)
    for (int number = 1; number <= 1000; ++number) sum += number;
  }
  CHECK(sum == 10 * 500500L);
}

// It prefers rdseed and rdrand, which no monitor sees.
void use_random_device() {
  std::random_device device;
  const unsigned values[] = {device(), device(), device()};
  CHECK(values[0] != values[1] || values[1] != values[2]);
  require_equal_in_variants(values, sizeof values);
}

}  // namespace

int main(int argc, char** argv) {
  static const scenario kScenarios[] = {
      {"atomics", use_atomics},
      {"destructors", cancel_with_destructors},
      {"openmp", use_openmp},
      {"random_device", use_random_device},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
