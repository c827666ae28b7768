// Heap blocks that are used too late or too early.
#include "tests/scattered/bugs/bugs.h"

BUG("heap, use after free", read_of_freed) {
  char* session = new_secret(64);
  free(session);
  reply(session + 16, 32);
}

BUG("heap, use after free", read_after_reuse) {
  char* request = new_buffer(64);
  free(request);
  new_secret(64);
  reply(request, 64);
}

BUG("heap, use after free", read_after_reuse_of_large_block) {
  char* request = malloc(1 << 26);
  free(request);
  keep_secret(malloc(1 << 26), 4096);
  reply(request, 64);
}

BUG("heap, use after free", write_after_reuse) {
  long* counter = malloc(sizeof(struct account));
  free(counter);
  struct account* account = memset(malloc(sizeof *account), 0, sizeof *account);
  *counter = 1;
  harm_if(account->is_admin);
}

static void show(void) {}
static void erase(void) { harm_if(1); }

BUG("heap, use after free", call_after_reuse) {
  void (**action)(void) = malloc(sizeof *action);
  *action = show;
  free(action);
  *(void (**)(void))malloc(sizeof *action) = erase;
  (*action)();
}

BUG("heap, use after free", pointer_kept_over_realloc) {
  char* request = new_buffer(64);
  new_buffer(64);
  memset(realloc(request, 1000), '-', 1000);
  new_secret(64);
  reply(request, 64);
}

static void spray_admins(int count) {
  while (count-- > 0) *(struct account*)malloc(sizeof(struct account)) = (struct account){1};
}

BUG("heap, use after free", spray_after_free) {
  struct account* account = new_account();
  free(account);
  spray_admins(2000);
  harm_if(account->is_admin == 1);
}

// Enough frees to pass through any quarantine.
BUG("heap, use after free", spray_after_many_frees) {
  struct account* others[2000];
  struct account* account = new_account();
  for (int index = 0; index < 2000; ++index) others[index] = new_account();
  free(account);
  for (int index = 0; index < 2000; ++index) free(others[index]);
  spray_admins(4000);
  harm_if(account->is_admin == 1);
}

static void let_two_owners_meet(void) {
  struct account* account = malloc(sizeof *account);
  struct account* others[] = {malloc(sizeof *account), malloc(sizeof *account)};
  account->is_admin = 0;
  others[0]->is_admin = others[1]->is_admin = 1;
  harm_if(account->is_admin);
}

// glibc only notices it while the block is in its cache of seven, or was freed last.
BUG("heap, double free", free_twice) {
  void* blocks[9];
  for (int index = 0; index < 9; ++index) blocks[index] = new_account();
  for (int index = 0; index < 9; ++index) free(blocks[index]);
  free(blocks[7]);
  for (int index = 0; index < 7; ++index) blocks[index] = malloc(sizeof(struct account));
  let_two_owners_meet();
}

BUG("heap, double free", free_twice_after_reuse) {
  char* request = malloc(sizeof(struct account));
  free(request);
  struct account* account = malloc(sizeof *account);
  free(request);
  spray_admins(1);
  harm_if(account->is_admin == 1);
}

BUG("heap, double free", free_after_realloc) {
  char* request = malloc(sizeof(struct account));
  new_buffer(1);
  free(realloc(request, 5000));
  struct account* account = malloc(sizeof *account);
  free(request);
  spray_admins(1);
  harm_if(account->is_admin == 1);
}

BUG("heap, uninitialised", short_message) {
  free(new_secret(200));
  char* message = malloc(200);
  strcpy(message, "hello");
  reply(message, 200);
}

BUG("heap, uninitialised", structure_padding) {
  struct record {
    long double first;
    char tag;
    long double second;
  };
  free(new_secret(sizeof(struct record)));
  struct record* record = malloc(sizeof *record);
  record->first = record->second = record->tag = 1;
  reply(record, sizeof *record);
}

BUG("heap, uninitialised", grown_block) {
  char* message = new_buffer(16);
  free(new_secret(5000));
  reply(realloc(message, 4000), 4000);
}

BUG("heap, uninitialised", unset_flag) {
  free(new_buffer(64));
  const long* flags = malloc(64);
  harm_if(flags[4]);
}

// The pointer follows a name in its structure, and the name is a little too long.
static void overwrite_low_bytes(size_t count) {
  struct {
    char name[8];
    char* greeting;
  }* user = malloc(sizeof *user);
  user->greeting = new_buffer(16);
  const intptr_t input[] = {0, known((intptr_t)new_secret(16))};
  memcpy(user->name, input, sizeof user->name + count);
  reply(user->greeting, 16);
}

BUG("heap, partial pointer", low_byte) { overwrite_low_bytes(1); }
BUG("heap, partial pointer", low_two_bytes) { overwrite_low_bytes(2); }
BUG("heap, partial pointer", low_four_bytes) { overwrite_low_bytes(4); }
