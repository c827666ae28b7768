// A stand-in for a variant: a stretch of memory full of garbage, with a fault after its end.
#pragma once

#include <algorithm>
#include <cstring>
#include <ostream>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "syscalls/codec/inputs.h"
#include "syscalls/codec/outputs.h"
#include "syscalls/table/lookup.h"

namespace mvee::syscalls::test {

struct Item {
  char kind;  // the first letter of the sink's member
  uint8_t argument;
  uint64_t word;
  std::string bytes;

  bool operator==(const Item&) const = default;
  friend std::ostream& operator<<(std::ostream& stream, const Item& item) {
    return stream << item.kind << int{item.argument} << ':' << item.word;
  }
};
using Record = std::vector<Item>;

struct Span {
  uint64_t address, filled, capacity;
  bool operator==(const Span&) const = default;
};

template <class T>
uint64_t word(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<uint64_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

class Variant {
 public:
  static constexpr size_t kSize = 16 * abi::kPageSize;

  explicit Variant(uint64_t seed) : garbage_(seed), storage_((kSize + abi::kPageSize) / 8) {
    for (uint64_t& cell : storage_) cell = garbage_();
    base_ = (word(storage_.data()) + abi::kPageSize - 1) / abi::kPageSize * abi::kPageSize;
  }
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;

  [[nodiscard]] uint64_t base() const { return base_; }
  [[nodiscard]] uint64_t end() const { return base_ + kSize; }

  // Uninitialised objects.
  template <class T>
  T* make(size_t count = 1) {
    const uint64_t start = base_ + used_;
    used_ += (count * sizeof(T) + 31) / 16 * 16;
    if (used_ > kSize) throw std::length_error("the variant's memory is full");
    return reinterpret_cast<T*>(start);
  }
  template <class T>
  T* make_before_fault(size_t count = 1) {
    return reinterpret_cast<T*>(end()) - count;
  }

  // Stores a value on which the kernel acts.
  template <class T, class U>
  void set(T& member, U value) {
    member = static_cast<T>(value);
    mark(&member, sizeof(T));
  }
  void set_bytes(void* place, std::string_view bytes) {
    std::memcpy(place, bytes.data(), bytes.size());
    mark(place, bytes.size());
  }
  void set_text(char* place, const std::string& text) {
    set_bytes(place, text);
    place[text.size()] = 0;
  }
  char* text(const std::string& text) {
    char* place = make<char>(text.size() + 1);
    set_text(place, text);
    return place;
  }
  [[nodiscard]] const std::vector<unsigned char*>& meaningful() const { return meaningful_; }

  // Registers as a compiler leaves them: garbage above an int, and in those that are not passed.
  template <class... Values>
  Arguments registers(Values... values) {
    Arguments all;
    for (uint64_t& value : all) value = garbage_();
    size_t next = 0;
    ((all[next] = alignof(Values) > 4 ? word(values)
                                      : all[next] << 32 | static_cast<uint32_t>(word(values)),
      ++next),
     ...);
    return all;
  }

  // The codec's Memory.
  bool read(uint64_t address, void* out, size_t size) {
    ++reads;
    if (readable(address) < size) return false;
    std::memcpy(out, reinterpret_cast<const void*>(address), size);
    return true;
  }
  [[nodiscard]] int64_t string_length(uint64_t address, size_t limit) const {
    const size_t room = std::min(readable(address), limit);
    const size_t length = room == 0 ? 0 : strnlen(reinterpret_cast<const char*>(address), room);
    return length == room && room < limit ? -1 : static_cast<int64_t>(length);
  }
  [[nodiscard]] size_t readable(uint64_t address) const {
    return address >= base_ && address < end() ? end() - address : 0;
  }

  size_t reads = 0;

 private:
  void mark(void* place, size_t size) {
    for (size_t i = 0; i < size; ++i) meaningful_.push_back(static_cast<unsigned char*>(place) + i);
  }

  std::mt19937_64 garbage_;
  std::vector<uint64_t> storage_;
  uint64_t base_ = 0;
  size_t used_ = 0;
  std::vector<unsigned char*> meaningful_;
};

// Makes addresses relative to the variant, as the monitors do.
struct RecordSink {
  Variant& variant;
  size_t limit = SIZE_MAX;
  Record record{};

  [[nodiscard]] uint64_t relative(uint64_t value) const {
    return variant.readable(value) != 0 ? value - variant.base() + (uint64_t{1} << 60) : value;
  }
  void value(uint8_t argument, uint64_t value) { record.push_back({'v', argument, value, {}}); }
  void address(uint8_t argument, uint64_t value) {
    record.push_back({'a', argument, relative(value), {}});
  }
  void cookie(uint8_t argument, uint64_t value) {
    record.push_back({'c', argument, relative(value), {}});
  }
  void bytes(uint8_t argument, uint64_t start, uint64_t length) {
    std::string bytes(std::min(length, variant.readable(start)), 0);
    if (!bytes.empty())
      std::memcpy(bytes.data(), reinterpret_cast<const void*>(start), bytes.size());
    record.push_back({'b', argument, length, bytes});
  }
  [[nodiscard]] bool done() const { return record.size() >= limit; }
};

struct SpanSink {
  std::vector<Span> spans;
  void span(uint8_t /*argument*/, uint64_t address, uint64_t filled, uint64_t capacity) {
    spans.push_back({address, filled, capacity});
  }
};

inline Record record_of(Variant& variant, const Call& call, const Arguments& values) {
  RecordSink sink{variant};
  walk_inputs(call, values, variant, sink);
  return sink.record;
}
inline Record record_of(Variant& variant, uint16_t number, const Arguments& values) {
  return record_of(variant, *find_call(number, values), values);
}

inline std::vector<Span> spans_of(Variant& variant, uint16_t number, const Arguments& values,
                                  int64_t result) {
  SpanSink sink;
  walk_outputs(*find_call(number, values), values, result, variant, sink);
  return sink.spans;
}

}  // namespace mvee::syscalls::test
