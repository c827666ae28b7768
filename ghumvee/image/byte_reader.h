// Reads little-endian values from bytes that nobody vouches for.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace mvee::image {

using Bytes = std::span<const uint8_t>;

// Empty unless the whole range lies within `bytes`.
inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return {};
  return bytes.subspan(offset, size);
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// A read past the end gives zero and leaves the reader failed and at its end, so a parser needs to
// check only once, and its loops stop by themselves.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes, uint64_t position = 0) : bytes_(bytes) { seek(position); }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return position_ == bytes_.size(); }
  [[nodiscard]] size_t position() const { return position_; }

  void fail() {
    ok_ = false;
    position_ = bytes_.size();
  }

  void seek(uint64_t position) {
    if (ok_ && position <= bytes_.size()) {
      position_ = position;
    } else {
      fail();
    }
  }

  Bytes take(uint64_t size) {
    if (size > bytes_.size() - position_) {
      fail();
      return {};
    }
    position_ += size;
    return bytes_.subspan(position_ - size, size);
  }

  // To the next multiple of `size`.
  void align(size_t size) { take((size - position_ % size) % size); }

  Bytes rest() { return take(bytes_.size() - position_); }

  template <class T>
  T read() {
    T value{};
    if (const Bytes raw = take(sizeof(T)); !raw.empty()) std::memcpy(&value, raw.data(), sizeof(T));
    return value;
  }

  // Sign-extends a value of 1, 2, 4 or 8 bytes.
  int64_t read_signed(size_t size) {
    switch (size) {
      case 1:
        return read<int8_t>();
      case 2:
        return read<int16_t>();
      case 4:
        return read<int32_t>();
      default:
        return read<int64_t>();
    }
  }

  uint64_t uleb() { return leb(false); }
  int64_t sleb() { return static_cast<int64_t>(leb(true)); }

  // Consumes the terminating zero too.
  std::string_view string() {
    const std::string_view text = as_text(bytes_.subspan(position_));
    const size_t length = text.find('\0');
    if (length == std::string_view::npos) {
      fail();
      return {};
    }
    position_ += length + 1;
    return text.substr(0, length);
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift + 7 < 64) value |= ~uint64_t{0} << (shift + 7);
      return value;
    }
    fail();
    return 0;
  }

  Bytes bytes_;
  size_t position_ = 0;
  bool ok_ = true;
};

}  // namespace mvee::image
