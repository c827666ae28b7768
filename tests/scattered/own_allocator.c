// A program that replaces malloc.
#include <stdio.h>
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void* malloc(size_t size) {
  void* block = arena + used;
  used += (size + 15) & ~(size_t)15;
  return block;
}

void free(void* block) { (void)block; }

int main(void) { return puts(strdup("allocated")) < 0; }
