// Uses a library that the environment variable LIBRARY names.
#include <dlfcn.h>

#include "tests/programs/scenario.h"

static void* library;

static void* load(const char* name) {
  library = dlopen(getenv("LIBRARY"), RTLD_NOW);
  CHECK(library != NULL);
  void* function = dlsym(library, name);
  CHECK(function != NULL);
  return function;
}

static void openssl(void) {
  int (*const random_bytes)(unsigned char*, int) = load("RAND_bytes");
  for (int round = 0; round < kWarmUpCalls; ++round) {
    unsigned char bytes[32];
    CHECK(random_bytes(bytes, sizeof bytes) == 1);
    require_equal_in_variants(bytes, sizeof bytes);
  }
}

// Walks a table of pointers whose low bits differ, as they do once private heaps have drifted.
static void glib(void) {
  void* (*const new_table)(void*, void*) = load("g_hash_table_new");
  int (*const insert)(void*, void*, void*) = load("g_hash_table_insert");
  void** (*const keys_of)(void*, unsigned*) = load("g_hash_table_get_keys_as_array");
  enum { kKeys = 64, kStride = 24 };
  const uintptr_t drift = ((uintptr_t)__builtin_frame_address(0) >> 40) * 8;
  char* heap = malloc(drift + (size_t)kKeys * kStride);
  void* table = new_table(NULL, NULL);
  for (size_t index = 0; index < kKeys; ++index) {
    char* key = heap + drift + index * kStride;
    *key = (char)index;
    insert(table, key, NULL);
  }
  void** keys = keys_of(table, NULL);
  for (size_t index = 0; index < kKeys; ++index) require_equal_in_variants(keys[index], 1);
  free(heap);
}

static void reloaded(void) {
  for (int round = 0; round < kWarmUpCalls; ++round) {
    uintptr_t (*const seed_of)(void) = load("library_seed");
    const uintptr_t seed = seed_of();
    require_equal_in_variants(&seed, sizeof seed);
    CHECK(dlclose(library) == 0);
  }
}

int main(int argc, char** argv) {
  static const struct scenario kScenarios[] = {
      {"openssl", openssl}, {"glib", glib}, {"reloaded", reloaded}};
  return run_scenario(kScenarios, COUNT(kScenarios), argv);
}
