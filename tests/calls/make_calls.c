// Makes the call on each line of stdin, a number and six arguments, and prints its errno.
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  long number = 0;
  unsigned long a[6];
  while (scanf("%ld %lu %lu %lu %lu %lu %lu", &number, a, a + 1, a + 2, a + 3, a + 4, a + 5) == 7) {
    const long result = syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    printf("%ld %d\n", number, result == -1 ? errno : 0);
  }
  return 0;
}
