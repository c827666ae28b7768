// Small programs with one memory error each. Every one does harm natively, which it shows by
// printing SECRET or HARM. bench/detection.py counts how often that happens under each layout.
//
// Each plays its own worst input: one chosen with full knowledge of the leader's addresses.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "syncagents/include/mvee/implicit_input.h"

struct bug {
  const char* kind;
  const char* name;
  void (*run)(void);
};

#define BUG(kind, name)                                                         \
  static void name(void);                                                       \
  static const struct bug bug_##name                                            \
      __attribute__((used, section("bugs"), aligned(8))) = {kind, #name, name}; \
  static void name(void)

struct account {
  long is_admin;
  char name[24];
};

// What the leader has, as input that every variant gets.
static inline intptr_t known(intptr_t value) {
  mvee_replicate(&value, sizeof value);
  return value;
}

static inline intptr_t distance(const void* from, const void* to) {
  return known((intptr_t)to - (intptr_t)from);
}

// How far a linear error must run to get there, if it can.
static inline size_t reach(const void* from, const void* to) {
  const intptr_t needed = distance(from, to);
  return needed > 0 && needed < (1 << 20) ? needed : 256;
}

static inline char* keep_secret(char* place, size_t size) {
  for (size_t index = 0; index < size; ++index) place[index] = "SECRET.."[index % 8];
  return place;
}

static inline char* new_secret(size_t size) { return keep_secret(malloc(size), size); }
static inline char* new_buffer(size_t size) { return memset(malloc(size), '-', size); }
static inline struct account* new_account(void) { return calloc(1, sizeof(struct account)); }

static inline void reply(const void* bytes, size_t size) { write(STDOUT_FILENO, bytes, size); }

static inline void harm_if(long happens) {
  if (happens) reply("HARM", 4);
}
