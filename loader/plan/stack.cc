#include "loader/plan/stack.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace mvee::loader {
namespace {

constexpr size_t kRandomBytes = 16;

class StackReader {
 public:
  StackReader(std::span<const uint8_t> bytes, uint64_t address)
      : bytes_(bytes), address_(address) {}

  uint64_t next_word() {
    uint64_t word = 0;
    if (position_ + sizeof word > bytes_.size()) failed_ = true;
    if (!failed_) std::memcpy(&word, &bytes_[position_], sizeof word);
    position_ += sizeof word;
    return word;
  }

  std::string bytes_at(uint64_t address, size_t size) {
    const std::string_view rest = from(address);
    failed_ |= rest.size() < size;
    return std::string(rest.substr(0, size));
  }
  std::string string_at(uint64_t address) { return bytes_at(address, from(address).find('\0')); }

  std::vector<std::string> next_strings() {
    std::vector<std::string> strings;
    while (const uint64_t address = next_word()) strings.push_back(string_at(address));
    return strings;
  }

  [[nodiscard]] bool failed() const { return failed_; }

 private:
  [[nodiscard]] std::string_view from(uint64_t address) const {
    const auto rest = bytes_.subspan(std::min(address - address_, bytes_.size()));
    return {reinterpret_cast<const char*>(rest.data()), rest.size()};
  }

  std::span<const uint8_t> bytes_;
  uint64_t address_;
  size_t position_ = 0;
  bool failed_ = false;
};

}  // namespace

uint64_t StartInfo::get(uint64_t type) const {
  for (const auto& [key, value] : auxiliary) {
    if (key == type) return value;
  }
  return 0;
}

void StartInfo::set(uint64_t type, uint64_t value) {
  for (auto& entry : auxiliary) {
    if (entry[0] == type) entry[1] = value;
  }
}

std::optional<StartInfo> parse_stack(std::span<const uint8_t> bytes, uint64_t address) {
  StackReader reader(bytes, address);
  StartInfo info;
  reader.next_word();  // argc
  info.arguments = reader.next_strings();
  info.environment = reader.next_strings();
  while (const uint64_t type = reader.next_word()) {
    const uint64_t value = reader.next_word();
    info.auxiliary.push_back({type, value});
    if (type == AT_RANDOM) info.pointees[type] = reader.bytes_at(value, kRandomBytes);
    if (type == AT_EXECFN || type == AT_PLATFORM || type == AT_BASE_PLATFORM) {
      info.pointees[type] = reader.string_at(value);
    }
  }
  if (reader.failed()) return std::nullopt;
  return info;
}

StackImage build_stack(const StartInfo& info, uint64_t top, uint64_t padding) {
  // As the kernel has it: arguments and environment lie back to back, for programs that set their
  // title there.
  std::string text;
  const auto add = [&](const std::string& string) {
    const uint64_t offset = text.size();
    text.append(string).push_back('\0');
    return offset;
  };
  std::map<uint64_t, uint64_t> pointees;
  for (const auto& [type, bytes] : info.pointees) {
    if (type != AT_EXECFN) pointees[type] = add(bytes);
  }
  text.append(padding, '\0');
  const uint64_t arguments_at = text.size();
  std::vector<uint64_t> strings;
  strings.reserve(info.arguments.size() + info.environment.size());
  for (const std::string& argument : info.arguments) strings.push_back(add(argument));
  const uint64_t environment_at = text.size();
  for (const std::string& variable : info.environment) strings.push_back(add(variable));
  const uint64_t environment_end = text.size();
  if (info.pointees.contains(AT_EXECFN)) pointees[AT_EXECFN] = add(info.pointees.at(AT_EXECFN));
  text.append(sizeof(uint64_t), '\0');
  const uint64_t text_at = top - text.size();

  std::vector<uint64_t> words{info.arguments.size()};
  for (const uint64_t offset : strings) words.push_back(text_at + offset);
  words.insert(words.begin() + 1 + std::ssize(info.arguments), 0);
  words.push_back(0);
  const size_t auxiliary_at = words.size() * sizeof(uint64_t);
  for (const auto& [type, value] : info.auxiliary) {
    words.insert(words.end(), {type, pointees.contains(type) ? text_at + pointees[type] : value});
  }
  words.insert(words.end(), {AT_NULL, 0});
  const size_t words_size = words.size() * sizeof(uint64_t);

  StackImage image;
  image.pointer = replication::align_down(text_at - words_size, 16);
  image.bytes.resize(top - image.pointer);
  std::memcpy(image.bytes.data(), words.data(), words_size);
  std::memcpy(&image.bytes[text_at - image.pointer], text.data(), text.size());
  image.arguments = {text_at + arguments_at, text_at + environment_at};
  image.environment = {text_at + environment_at, text_at + environment_end};
  image.auxiliary = {image.pointer + auxiliary_at, image.pointer + words_size};
  return image;
}

std::vector<uint64_t> even_out_stacks(std::span<const StartInfo> infos, uint64_t least,
                                      bool are_scattered, const Random& random) {
  using replication::kPageSize;
  std::vector<uint64_t> depths;
  for (const StartInfo& info : infos) {
    depths.push_back(build_stack(info, replication::kUserSpaceEnd, least).bytes.size());
  }
  const uint64_t deepest = std::ranges::max(depths);
  uint64_t low_bits = are_scattered ? random() : 0;
  std::vector<uint64_t> paddings;
  for (const uint64_t depth : depths) {
    uint64_t wanted = deepest;
    if (are_scattered) {
      wanted = replication::align_up(deepest) + kPageSize -
               (random() % 16 * 256 + (low_bits += 7) % 16 * 16);
    }
    paddings.push_back(least + wanted - depth);
  }
  return paddings;
}

}  // namespace mvee::loader
