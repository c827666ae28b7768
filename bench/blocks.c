// Keeps ten million heap blocks of 8 to 64 bytes. Then writes a byte and waits for one, so that it
// can be examined at rest.
#include <stdlib.h>
#include <unistd.h>

void** volatile newest;

int main(void) {
  for (long count = 0; count < 10000000; ++count) {
    void** block = malloc(8 * (1 + count % 8));
    if (block == NULL) return 1;
    *block = newest;
    newest = block;
  }
  char byte = '.';
  return write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1;
}
