// Errors on the stack.
#include <alloca.h>

#include "tests/scattered/bugs/bugs.h"

static void echo_up_to(const char* secret) {
  char request[32];
  memset(request, '-', sizeof request);
  reply(request, reach(request, secret) + 16);
}

BUG("stack", over_read_into_caller) {
  char secret[32];
  echo_up_to(keep_secret(secret, sizeof secret));
}

// The compiler chooses which of two arrays lies lower.
#define TWO_ARRAYS(lower, upper)                    \
  char one[32] = {0}, other[32] = {0};              \
  const int is_in_order = distance(one, other) > 0; \
  char* lower = is_in_order ? one : other;          \
  char* upper = is_in_order ? other : one

BUG("stack", over_read_within_frame) {
  TWO_ARRAYS(request, secret);
  keep_secret(secret, 32);
  reply(request, distance(request, secret) + 32);
}

BUG("stack", over_read_of_alloca) {
  char* secret = keep_secret(alloca(32), 32);
  char* request = memset(alloca(32), '-', 32);
  reply(request, distance(request, secret) + 32);
}

BUG("stack", overflow_within_frame) {
  TWO_ARRAYS(request, rights);
  memset(request, 1, distance(request, rights) + 32);
  harm_if(rights[0]);
}

BUG("stack", underflow_within_frame) {
  TWO_ARRAYS(rights, request);
  const intptr_t before = distance(rights, request);
  memset(request - before, 1, before);
  harm_if(rights[0]);
}

static void look_up(const char* secret) {
  char table[32] = {0};
  reply(table + distance(table, secret), 8);
}

BUG("stack", read_at_index_into_caller) {
  char secret[8];
  look_up(keep_secret(secret, sizeof secret));
}

static void store(const long* flag) {
  char table[32];
  table[distance(table, flag)] = 1;
}

BUG("stack", write_at_index_into_caller) {
  long is_admin = 0;
  store(&is_admin);
  harm_if(is_admin);
}

static void log_in(void) {
  char password[256];
  keep_secret(password, sizeof password);
}

static void greet(void) {
  char message[128];
  strcpy(message, "hello");
  reply(message, sizeof message);
}

BUG("stack", uninitialised_array) {
  log_in();
  greet();
}

// The secret must share 256 bytes with the greeting, which holds for one of two pairs.
BUG("stack", low_byte_of_pointer) {
  _Alignas(16) char texts[3][16] = {"hello", "hello"};
  const int first = known((intptr_t)texts[1] % 256 == 0);
  struct {
    char name[8];
    char* greeting;
  } user = {.greeting = texts[first]};
  const intptr_t input[] = {0, known((intptr_t)keep_secret(texts[first + 1], 16))};
  memcpy(user.name, input, sizeof user.name + 1);
  reply(user.greeting, 8);
}

BUG("format string", print_pointer) {
  char line[64];
  snprintf(line, sizeof line, "SECRET %p", (void*)line);
  reply(line, strlen(line));
}

// Word N of the arguments that printf takes from the stack is its argument N + 4.
static void log_word_at(const void* place, const char* conversion, char* line) {
  char format[400] = "";
  const char* arguments = NULL;
  asm("mov %%rsp, %0" : "=r"(arguments));
  const intptr_t skipped = distance(arguments, place) / 8 + 3;
  for (intptr_t index = 0; index < skipped; ++index) strcat(format, "%c");
  strcat(strcat(format, "|"), conversion);
  char all[256];
  const int length = snprintf(all, sizeof all, format);
  memcpy(line, all + skipped + 1, length - skipped);
}

BUG("format string", print_stack_word) {
  _Alignas(8) char secret[8];
  char line[32];
  log_word_at(keep_secret(secret, sizeof secret), "%lx", line);
  const unsigned long word = strtoul(line, NULL, 16);
  reply(&word, sizeof word);
}

BUG("format string", print_through_stack_pointer) {
  const char* secret = strdup("SECRET");
  char line[32];
  log_word_at(&secret, "%.8s", line);
  reply(line, strlen(line));
}

BUG("format string", write_through_stack_pointer) {
  struct account* account = new_account();
  char line[32];
  log_word_at(&account, "%n", line);
  harm_if(account->is_admin);
}
