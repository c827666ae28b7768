/* The header in C89. The program fails unless the bytes stay as they are. */
#include "syncagents/include/mvee/implicit_input.h"

int main(void) {
  int value = 7;
  mvee_replicate(&value, sizeof value);
  return value == 7 ? 0 : 1;
}
