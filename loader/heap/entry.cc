// The functions that stand in for the C library's, with glibc's behaviour in the corner cases.
#include <cerrno>

#include "loader/heap/large_blocks.h"
#include "loader/heap/slabs.h"

namespace mvee::heap {

[[gnu::section(".bss.config")]] Config config;
Directory directory;

namespace {

Slabs slabs;
LargeBlocks large_blocks;

[[gnu::cold]] uint8_t* fail(int error) {
  if (config.errno_location != 0) *reinterpret_cast<int* (*)()>(config.errno_location)() = error;
  return nullptr;
}

[[gnu::always_inline]] inline uint8_t* allocate(size_t size, size_t alignment = kAlignment,
                                                bool is_zeroed = false) {
  const bool is_small = size < kLargeBlock && alignment - kAlignment < kLargeBlock - size;
  uint8_t* block = is_small ? slabs.allocate(size, alignment)
                            : large_blocks.allocate(size, alignment, is_zeroed);
  if (block == nullptr) return fail(ENOMEM);
  if (is_small && is_zeroed) fill(block, size, 0);
  return block;
}

[[gnu::always_inline]] inline Span& span_of(const uint8_t* block) {
  Span* span = directory.find(block);
  if (span == nullptr) report(Misuse::NotABlock);
  if (span->pool == nullptr) LargeBlocks::check(*span, block);
  return *span;
}

}  // namespace

extern "C" {

uint8_t* heap_malloc(size_t size) { return allocate(size); }

void heap_free(uint8_t* block) {
  if (block == nullptr) return;
  Span& span = span_of(block);
  if (span.pool == nullptr) return large_blocks.release(span);
  slabs.release(Slot(span, block));
}

uint8_t* heap_calloc(size_t count, size_t each) {
  size_t size = 0;
  return __builtin_mul_overflow(count, each, &size) ? fail(ENOMEM)
                                                    : allocate(size, kAlignment, true);
}

// The size that was asked for, which is the same in every variant.
size_t heap_malloc_usable_size(uint8_t* block) {
  if (block == nullptr) return 0;
  Span& span = span_of(block);
  return span.pool == nullptr ? span.size : Slot(span, block).size;
}

uint8_t* heap_realloc(uint8_t* block, size_t size) {
  if (block == nullptr) return heap_malloc(size);
  if (size == 0) {
    heap_free(block);
    return nullptr;
  }
  Span& span = span_of(block);
  size_t old_size = 0;
  if (span.pool == nullptr) {
    if (uint8_t* resized = LargeBlocks::resize(span, size)) return resized;
    old_size = span.size;
  } else {
    const Slot slot(span, block);
    if (Slabs::resize(slot, size)) return block;
    old_size = slot.size;
  }
  uint8_t* moved = heap_malloc(size);
  if (moved == nullptr) return nullptr;
  copy(moved, block, size < old_size ? size : old_size);
  heap_free(block);
  return moved;
}

uint8_t* heap_memalign(size_t alignment, size_t size) {
  if (alignment > SIZE_MAX / 2 + 1) return fail(EINVAL);
  size_t power = kAlignment;
  while (power < alignment) power *= 2;
  return allocate(size, power);
}

int heap_posix_memalign(uint8_t** result, size_t alignment, size_t size) {
  if (alignment < sizeof(void*) || (alignment & (alignment - 1)) != 0) return EINVAL;
  uint8_t* block = heap_memalign(alignment, size);
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

uint8_t* heap_valloc(size_t size) { return heap_memalign(kPageSize, size); }

uint8_t* heap_pvalloc(size_t size) {
  return size > SIZE_MAX - kPageSize ? fail(ENOMEM) : heap_valloc(align_up(size));
}

}  // extern "C"

}  // namespace mvee::heap
