// For LD_PRELOAD. Once its process is at work and names a thread "Renderer", it writes the address
// of one of its functions to the file that LEAK_TO names.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void leak(void) {
  const int file = open(getenv("LEAK_TO"), O_WRONLY | O_CREAT, 0600);
  dprintf(file, "%p\n", (void*)leak);
  close(file);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int pthread_setname_np(pthread_t thread, const char* name) {
  if (strcmp(name, "Renderer") == 0) leak();
  int (*const real)(pthread_t, const char*) = dlsym(RTLD_NEXT, "pthread_setname_np");
  return real(thread, name);
}
