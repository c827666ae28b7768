#include "ghumvee/image/x86_64/random_instructions.h"

#include <optional>
#include <utility>

#include "ghumvee/image/encoding.h"

namespace mvee::image {
namespace {

constexpr uint8_t kUd1 = 0xb9;
constexpr uint8_t kXbeginModrm = 0xf8;
constexpr size_t kXbeginLength = 6;

// Only the forms that the monitor emulates. With other prefixes the opcode means something else.
bool is_random_read(Bytes code, const Encoding& encoding) {
  if (!encoding.is(0x100 | kRandomOpcode) || encoding.has_memory || encoding.extension < 6) {
    return false;
  }
  const size_t prefixes = encoding.opcode_offset - (encoding.rex != 0 ? 1 : 0);
  if (prefixes != 1) return prefixes == 0;
  return code[0] == 0x66 || (code[0] == 0xf3 && encoding.extension == 7);
}

// An abort goes to the fallback with a status in eax, and zero says that a retry is of no use.
std::optional<std::vector<uint8_t>> abort_instead(Bytes code, const Encoding& encoding) {
  if (!encoding.is(kRandomOpcode) || encoding.length != kXbeginLength || code[1] != kXbeginModrm) {
    return std::nullopt;
  }
  if (encoding.immediate == 0) return {{0xb8, 0, 0, 0, 0, 0x90}};  // mov $0,%eax; nop
  if (!std::in_range<int8_t>(encoding.immediate)) return std::nullopt;
  // Beside a jump there is room to clear only ax, which holds all of the status's flags.
  return {{0x66, 0xb8, 0, 0, 0xeb, static_cast<uint8_t>(encoding.immediate)}};
}

}  // namespace

bool resembles_random_instruction(Bytes code, size_t offset) {
  ByteReader reader(code, offset);
  if (reader.read<uint8_t>() != kRandomOpcode) return false;
  const auto modrm = reader.read<uint8_t>();
  if (offset > 0 && code[offset - 1] == 0x0f && modrm >= 0xf0) return true;
  return modrm == kXbeginModrm && std::in_range<int8_t>(reader.read<int32_t>()) && reader.ok();
}

std::vector<Patch> patch_random_instructions(Bytes function, uint64_t file_offset) {
  std::vector<Patch> patches;
  for (size_t offset = 0; offset < function.size();) {
    const Bytes code = function.subspan(offset);
    const auto encoding = parse_encoding(code);
    if (!encoding) return {};
    if (is_random_read(code, *encoding)) {
      patches.push_back({file_offset + offset + encoding->opcode_offset + 1, {kUd1}});
    } else if (auto replacement = abort_instead(code, *encoding)) {
      patches.push_back({file_offset + offset, std::move(*replacement)});
    }
    offset += encoding->length;
  }
  return patches;
}

std::vector<Patch> patch_random_instructions(const Object& object,
                                             std::span<const uint64_t> candidates) {
  std::vector<Patch> patches;
  uint64_t decoded_up_to = 0;
  for (const uint64_t candidate : candidates) {
    if (candidate < decoded_up_to) continue;
    const auto function = object.function_at(candidate);
    // Only a forged file has functions that overlap, and decoding them all could take very long.
    if (!function || function->offset < decoded_up_to) continue;
    decoded_up_to = function->offset + function->size;
    const Bytes code = slice(object.bytes(), function->offset, function->size);
    for (Patch& patch : patch_random_instructions(code, function->offset)) {
      patches.push_back(std::move(patch));
    }
  }
  return patches;
}

}  // namespace mvee::image
