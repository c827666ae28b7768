// Usage: call_loop CALLS [BATCHES]
// Calls getppid that many times. With BATCHES it does so repeatedly, and after each batch writes a
// byte and waits for one, so that it can be examined at rest.
#include <stdlib.h>
#include <unistd.h>

static void call(long count) {
  while (count-- > 0) getppid();
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (argc == 2) call(atol(argv[1]));
  for (long batches = argc > 2 ? atol(argv[2]) : 0; batches > 0; --batches) {
    char byte = '.';
    call(atol(argv[1]));
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1) return 1;
  }
  return 0;
}
