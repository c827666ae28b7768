// Accesses beyond a heap block.
#include <pthread.h>
#include <sys/wait.h>

#include "tests/scattered/bugs/bugs.h"

enum { kLarge = 200000 };

BUG("heap, linear", over_read) {
  char* request = new_buffer(32);
  char* secret = new_secret(32);
  reply(request, reach(request, secret) + 32);
}

BUG("heap, linear", over_read_of_large_block) {
  char* secret = new_secret(kLarge);
  char* request = new_buffer(kLarge);
  reply(request + kLarge - 16, reach(request + kLarge - 16, secret) + 32);
}

BUG("heap, linear", over_read_after_shrinking) {
  char* text = realloc(new_secret(120), 104);
  memset(text, '-', 104);
  reply(text, 120);
}

BUG("heap, linear", unterminated_string) {
  free(new_secret(40));
  char* name = malloc(32);
  strncpy(name, "--------------------------------", 32);
  reply(name, strlen(name));
}

static void* over_read_there(void* unused) {
  over_read();
  return unused;
}

BUG("heap, linear", over_read_in_thread) {
  pthread_t thread;
  pthread_create(&thread, NULL, over_read_there, NULL);
  pthread_join(thread, NULL);
}

BUG("heap, linear", over_read_in_child) {
  if (fork() == 0) over_read();
  wait(NULL);
}

BUG("heap, linear", under_read) {
  char* secret = new_secret(32);
  char* request = new_buffer(32);
  const size_t before = reach(secret, request);
  reply(request - before, before + 32);
}

BUG("heap, linear", overflow) {
  char* request = malloc(32);
  struct account* account = new_account();
  memset(request, 1, reach(request, account) + 1);
  harm_if(account->is_admin == 1);
}

BUG("heap, linear", overflow_by_strcpy) {
  char* request = malloc(100);
  char* path = strdup("public/index");
  const size_t length = reach(request, path);
  char* input = calloc(1, length + 16);
  strcpy((char*)memset(input, '-', length) + length, "private/key");
  strcpy(request, input);
  harm_if(strcmp(path, "private/key") == 0);
}

BUG("heap, linear", overflow_of_aligned_block) {
  char* request = aligned_alloc(64, 64);
  struct account* account = calloc(10, sizeof *account);
  memset(request, 1, reach(request, account) + 1);
  harm_if(account->is_admin == 1);
}

BUG("heap, linear", overflow_after_wrapped_size) {
  const uint32_t count = 0x40000008;
  uint32_t* items = malloc((uint32_t)(count * sizeof *items));
  struct account* account = new_account();
  const size_t sent = reach(items, account) / sizeof *items + 1;
  for (size_t index = 0; index < sent; ++index) items[index] = 1;
  harm_if(account->is_admin == 1);
}

// In glibc's heap the byte is the next block's size.
BUG("heap, linear", off_by_one) {
  char* request = malloc(24);
  char* next = malloc(24);
  struct account* account = new_account();
  memset(request, 0x41, 25);
  free(next);
  memset(malloc(56), 1, 33);
  harm_if(account->is_admin == 1);
}

BUG("heap, linear", underflow) {
  struct account* account = new_account();
  char* request = malloc(32);
  const size_t before = reach(account, request);
  memset(request - before, 1, before);
  harm_if(account->is_admin != 0);
}

BUG("heap, skipping", read_at_index) {
  char* table = new_buffer(32);
  char* secret = new_secret(32);
  reply(table + distance(table, secret), 16);
}

BUG("heap, skipping", read_at_negative_index) {
  char* secret = new_secret(500);
  char* table = new_buffer(64);
  reply(table + distance(table, secret), 16);
}

BUG("heap, skipping", read_from_large_block) {
  char* table = new_buffer(kLarge);
  char* secret = new_secret(kLarge);
  reply(table + distance(table, secret), 16);
}

BUG("heap, skipping", write_at_index) {
  char* table = malloc(32);
  struct account* account = new_account();
  table[distance(table, account)] = 1;
  harm_if(account->is_admin);
}

BUG("heap, skipping", write_to_other_size) {
  char* table = malloc(3000);
  struct account* account = new_account();
  table[distance(table, account)] = 1;
  harm_if(account->is_admin);
}

BUG("heap, skipping", write_to_one_of_many) {
  struct account* accounts[1000];
  for (int index = 0; index < 1000; ++index) accounts[index] = new_account();
  ((char*)accounts[500])[distance(accounts[500], accounts[504])] = 1;
  harm_if(accounts[504]->is_admin);
}

// The variants' victims are different ones, but the program does not say which.
BUG("heap, any victim will do", overflow_among_equals) {
  struct account* accounts[1000];
  for (int index = 0; index < 1000; ++index) accounts[index] = new_account();
  memset(accounts[500]->name, 1, 256);
  long admins = 0;
  for (int index = 0; index < 1000; ++index) admins |= accounts[index]->is_admin;
  harm_if(admins);
}
