// Support for programs that exercise the rows. Each case checks itself, and must pass natively.
//
// Whatever the kernel ignores is filled with dirt that differs between variants: padding, output
// buffers, unused registers and the upper half of an int. So a row that compares too much raises a
// false alarm, and one that replicates too little fails at SAME().
//
// Usage: PROGRAM [--trace] [CASE...]
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/calls/newer_calls.h"
#include "tests/calls/older_calls.h"

#ifdef __x86_64__
enum { kRounds = 20 };
#else
enum { kRounds = 1 };
#endif

// A case runs in a process of its own, and each of its rounds in a new directory. IP-MON takes
// over a call only after it has trapped a few times, hence the rounds.
#define CASE(name) DEFINE_CASE(name, kRounds)
// For what is slow, or cannot be done twice.
#define ONCE(name) DEFINE_CASE(name, 1)

// Make a call and return its result, or minus its error. An argument of four bytes or fewer gets a
// dirty upper half, so pass a long wherever the kernel takes one.
#define CALL(name, ...) RAW(SYS_##name, ##__VA_ARGS__)
#define OK(name, ...) expect_success(__LINE__, #name, RAW(SYS_##name, ##__VA_ARGS__))
#define IS(expected, name, ...) \
  expect_result(__LINE__, #name, expected, RAW(SYS_##name, ##__VA_ARGS__))
// The outcome depends on the machine or the user, so it is printed, and must be the native one.
#define TRY(name, ...) print_outcome(__LINE__, #name, RAW(SYS_##name, ##__VA_ARGS__))
#define CHECK(condition) check(__LINE__, #condition, condition)

#define DIRTY(type, name) \
  __typeof__(type)(name); \
  dirty(&(name), sizeof(name))
// The bytes leave the process, and so the monitor compares them.
#define SAME(object) same(&(object), sizeof(object))

void dirty(void* start, size_t size);
bool is_dirty(const void* start, size_t size);
void same(const void* start, size_t size);
// For the trace, where a call cannot be made through the macros.
void note_call(long number);
_Noreturn void skip(const char* reason);

int new_file(const char* name, const char* text);
char* new_pages(size_t count);
// Makes the case root in new user, mount, network, UTS and IPC namespaces, or skips it.
void enter_namespaces(void);
// Waits for a child, which must exit with 0.
void reap(long child);

// The rest serves the macros.
#define DEFINE_CASE(name, rounds)                             \
  static void case_##name(void);                              \
  __attribute__((constructor)) static void add_##name(void) { \
    add_case(#name, case_##name, rounds);                     \
  }                                                           \
  static void case_##name(void)
#define WIDEN(value) \
  widen((long)(value), _Generic((value) + 0, int : true, unsigned : true, default : false))
#define FIRST_SIX(number, a, b, c, d, e, f, ...) \
  traced_call(number, WIDEN(a), WIDEN(b), WIDEN(c), WIDEN(d), WIDEN(e), WIDEN(f))
#define RAW(...) FIRST_SIX(__VA_ARGS__, dirt(), dirt(), dirt(), dirt(), dirt(), dirt(), 0)

void add_case(const char* name, void (*run)(void), int rounds);
long dirt(void);
long widen(long value, bool is_int);
long traced_call(long number, long a, long b, long c, long d, long e, long f);
long expect_success(int line, const char* name, long result);
long expect_result(int line, const char* name, long expected, long result);
long print_outcome(int line, const char* name, long result);
void check(int line, const char* condition, bool holds);
