// Stands in for OpenSSL 1.1.1, which Debian no longer has, and for a library of the user's.
#include <stddef.h>
#include <stdint.h>

int RAND_DRBG_generate(void* generator, unsigned char* out, size_t length) {
  for (size_t index = 0; index < length; ++index)
    out[index] = (uintptr_t)generator >> index % 8 * 8;
  return 1;
}

int RAND_bytes(unsigned char* out, int length) { return RAND_DRBG_generate(out, out, length); }

uintptr_t library_seed(void) { return (uintptr_t)__builtin_frame_address(0); }
