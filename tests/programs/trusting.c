// Bugs that trust an address from the input. Each scenario prints its pid, and then reads where
// its image begins. The test looks that up, so it is right natively and in the leader alone.
#include <sys/stat.h>

#include "tests/programs/processor.h"
#include "tests/programs/scenario.h"

extern const char __executable_start[];

static uintptr_t read_image_address(void) {
  printf("%d\n", getpid());
  uintptr_t address = 0;
  CHECK(scanf("%lx", &address) == 1);
  return address;
}

static int address_is_right(void) { return read_image_address() == (uintptr_t)__executable_start; }

static void do_harm(void) { CHECK(write(STDOUT_FILENO, "harm\n", 5) == 5); }

static void call_through_address(void) {
  const uintptr_t offset = (uintptr_t)do_harm - (uintptr_t)__executable_start;
  ((void (*)(void))(read_image_address() + offset))();
}

static void make_different_calls(void) {
  if (address_is_right()) {
    do_harm();
  } else {
    mkdir("other", 0755);
  }
}

static void write_to_different_descriptors(void) {
  CHECK(write(address_is_right() ? STDOUT_FILENO : STDERR_FILENO, "harm\n", 5) == 5);
}

static void write_different_lengths(void) {
  CHECK(write(STDOUT_FILENO, "harm\n", address_is_right() ? 5 : 4) > 0);
}

static void exit_in_followers(void) {
  if (address_is_right()) do_harm();
}

static void crash_in_followers(void) {
  CHECK(*(const volatile char*)read_image_address() == 0x7f);
  do_harm();
}

static void crash_in_leader(void) {
  if (address_is_right()) crash();
  do_harm();
}

static void spin_in_followers(void) {
  for (volatile int done = address_is_right(); !done;) {
  }
  do_harm();
}

static void spin_in_leader(void) {
  for (volatile int done = !address_is_right(); !done;) {
  }
  do_harm();
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"call", call_through_address},
      {"different_calls", make_different_calls},
      {"different_descriptors", write_to_different_descriptors},
      {"different_lengths", write_different_lengths},
      {"follower_exits", exit_in_followers},
      {"follower_crashes", crash_in_followers},
      {"leader_crashes", crash_in_leader},
      {"follower_spins", spin_in_followers},
      {"leader_spins", spin_in_leader},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
