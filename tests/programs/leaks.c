// Bugs that disclose an address. Natively each one writes it out.
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/programs/scenario.h"

static int static_object;

static void leak(const void* address) {
  CHECK(write(STDOUT_FILENO, &address, sizeof address) == sizeof address);
}

static void leak_code(void) { leak((const void*)leak); }
static void leak_library(void) { leak((const void*)qsort); }
static void leak_static(void) { leak(&static_object); }
static void leak_heap(void) { leak(calloc(1, 16)); }
static void leak_stack(void) { leak(__builtin_frame_address(0)); }
static void leak_mapping(void) {
  leak(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// The length of the whole record, where that of its name was meant.
static void over_read(void) {
  const struct {
    char name[16];
    const void* owner;
  } record = {"fifteen letters", &static_object};
  CHECK(write(STDOUT_FILENO, &record, sizeof record) == sizeof record);
}

static void leak_in_vector(void) {
  const void* address = &static_object;
  const struct iovec parts[] = {{"harmless", 8}, {&address, sizeof address}};
  CHECK(writev(STDOUT_FILENO, parts, COUNT(parts)) == 16);
}

// Slices lie terabytes apart, so the sixth byte of an address differs between any two variants.
static void leak_in_last_byte(void) {
  const size_t size = 64 << 20;
  char* const bytes = calloc(size, 1);
  bytes[size - 1] = (char)((uintptr_t)&static_object >> 40);
  CHECK(write(STDOUT_FILENO, bytes, size) == (ssize_t)size);
}

static void leak_to_file(void) {
  dup2(open("leaked", O_WRONLY | O_CREAT, 0644), STDOUT_FILENO);
  leak_static();
}

static const char* address_as_text(void) {
  static char text[32];
  snprintf(text, sizeof text, "%p", (void*)&static_object);
  return text;
}

static void leak_in_path(void) { CHECK(mkdir(address_as_text(), 0755) == 0); }

static void leak_in_exec(void) { execl("/bin/echo", "echo", address_as_text(), NULL); }

static void watch_leaking_child(void) {
  const int status = status_of(start_child(leak_static));
  if (WIFSIGNALED(status)) printf("child died of signal %d\n", WTERMSIG(status));
}

static void leak_in_grandchild(void) {
  CHECK(status_of(start_child(watch_leaking_child)) == 0);
  puts("the rest goes on");
}

static void* leak_and_return(void* unused) {
  leak_stack();
  return NULL;
}

static void leak_in_thread(void) { result_of(start_thread(leak_and_return, NULL)); }

static void* wait_for_signal(void* unused) {
  pause();
  return NULL;
}

static void leak_beside_threads(void) {
  for (int thread = 0; thread < 3; ++thread) start_thread(wait_for_signal, NULL);
  usleep(1000);
  leak_heap();
}

static const void** mailbox;

static void post_address(void) { *mailbox = &static_object; }

static void leak_through_shared_memory(void) {
  mailbox = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(status_of(start_child(post_address)) == 0);
  leak(*mailbox);
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"code", leak_code},
      {"library", leak_library},
      {"static", leak_static},
      {"heap", leak_heap},
      {"stack", leak_stack},
      {"mapping", leak_mapping},
      {"over_read", over_read},
      {"vector", leak_in_vector},
      {"last_byte", leak_in_last_byte},
      {"file", leak_to_file},
      {"path", leak_in_path},
      {"exec", leak_in_exec},
      {"thread", leak_in_thread},
      {"beside_threads", leak_beside_threads},
      {"shared_memory", leak_through_shared_memory},
      {"grandchild", leak_in_grandchild},
  };
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
