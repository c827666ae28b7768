// Errors between mappings, within an image and within one object.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "tests/scattered/bugs/bugs.h"

static char* new_page(int flags) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
}

BUG("between mappings", over_read_of_mapping) {
  keep_secret(new_page(MAP_PRIVATE), 4096);
  reply(new_page(MAP_PRIVATE) + 4080, 64);
}

BUG("between mappings", read_from_file_to_shared_memory) {
  char* secret = keep_secret(new_page(MAP_SHARED), 16);
  char* file = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open("/bin/sh", O_RDONLY), 0);
  reply(file + distance(file, secret), 16);
}

BUG("between mappings", read_from_heap_to_stack) {
  char secret[16];
  char* table = new_buffer(32);
  reply(table + distance(table, keep_secret(secret, sizeof secret)), 16);
}

static void* read_first_stack(void* secret) {
  char table[16];
  reply(table + distance(table, secret), 16);
  return NULL;
}

BUG("between mappings", read_from_thread_to_thread) {
  char secret[16];
  pthread_t thread;
  pthread_create(&thread, NULL, read_first_stack, keep_secret(secret, sizeof secret));
  pthread_join(thread, NULL);
}

BUG("between mappings", write_from_image_to_library) {
  static char table[16];
  const char* library = (const char*)stderr;
  table[distance(table, library)] ^= 1;
  harm_if(*library & 1);
}

BUG("within one object", overflow_between_members) {
  struct {
    char name[16];
    long is_admin;
  }* user = calloc(1, sizeof *user);
  memset(user->name, 1, 17);
  harm_if(user->is_admin);
}

BUG("within one object", read_between_globals) {
  static char table[32];
  static char secret[32];
  reply(table + distance(table, keep_secret(secret, sizeof secret)), 16);
}

__attribute__((aligned(256))) static void show(void) {}
static void erase(void) { harm_if(1); }

BUG("within one object", low_byte_of_function_pointer) {
  struct {
    char name[8];
    void (*action)(void);
  } user = {.action = show};
  const intptr_t input[] = {0, known((intptr_t)erase)};
  memcpy(user.name, input, sizeof user.name + 1);
  user.action();
}
