// Usage: hand_over COUNT
// Two threads wake each other through a futex, that many times in all.
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int turn;
static int count;

static void* take_turns(void* first) {
  for (int own = (int)(long)first; own < count; own += 2) {
    while (turn != own) syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, own - 1, NULL);
    turn = own + 1;
    syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  count = atoi(argv[1]);
  pthread_t other;
  if (pthread_create(&other, NULL, take_turns, (void*)1) != 0) return 1;
  take_turns(NULL);
  return pthread_join(other, NULL);
}
