#include "ghumvee/image/encoding.h"

#include <algorithm>
#include <string_view>

namespace mvee::image {
namespace {

// What follows each opcode:
//   .  nothing       m  ModRM             x  undefined, or a prefix out of place
//   b  imm8          B  ModRM, imm8       r  rel8
//   z  imm16/32      Z  ModRM, imm16/32   R  rel32
//   w  imm16         v  imm16/32/64       a  an absolute address
//   e  imm16, imm8   t  ModRM, and an immediate if it is `test`
constexpr std::string_view kOneByteShapes =
    "mmmmbzxxmmmmbzxx"   // 00
    "mmmmbzxxmmmmbzxx"   // 10
    "mmmmbzxxmmmmbzxx"   // 20
    "mmmmbzxxmmmmbzxx"   // 30
    "xxxxxxxxxxxxxxxx"   // 40
    "................"   // 50
    "xxxmxxxxzZbB...."   // 60
    "rrrrrrrrrrrrrrrr"   // 70
    "BZxBmmmmmmmmmmmm"   // 80
    "..........x....."   // 90
    "aaaa....bz......"   // a0
    "bbbbbbbbvvvvvvvv"   // b0
    "BBw.xxBZe.w..bx."   // c0
    "mmmmxxx.mmmmmmmm"   // d0
    "rrrrbbbbRRxr...."   // e0
    "x.xx..tt......mm";  // f0

constexpr std::string_view kTwoByteShapes =
    "mmmmx.....x.xm.B"   // 00
    "mmmmmmmmmmmmmmmm"   // 10
    "xxxxxxxxmmmmmmmm"   // 20
    "......x.xxxxxxxx"   // 30
    "mmmmmmmmmmmmmmmm"   // 40
    "mmmmmmmmmmmmmmmm"   // 50
    "mmmmmmmmmmmmmmmm"   // 60
    "BBBBmmm.xxxxmmmm"   // 70
    "RRRRRRRRRRRRRRRR"   // 80
    "mmmmmmmmmmmmmmmm"   // 90
    "...mBmmm...mBmmm"   // a0
    "mmmmmmmmmmBmmmmm"   // b0
    "mmBmBBBm........"   // c0
    "mmmmmmmmmmmmmmmm"   // d0
    "mmmmmmmmmmmmmmmm"   // e0
    "mmmmmmmmmmmmmmmm";  // f0

static_assert(kOneByteShapes.size() == 256 && kTwoByteShapes.size() == 256);

constexpr std::string_view kLegacyPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";

Register numbered(unsigned low_bits, bool extended) {
  return static_cast<Register>((low_bits & 7) | (extended ? 8 : 0));
}

// Returns the first byte that is no prefix.
uint8_t read_prefixes(ByteReader& reader, Encoding& encoding) {
  while (true) {
    encoding.opcode_offset = static_cast<uint8_t>(reader.position());
    const auto byte = reader.read<uint8_t>();
    if ((byte & 0xf0) == 0x40) {
      encoding.rex = byte;
    } else if (std::ranges::count(kLegacyPrefixes, static_cast<char>(byte)) != 0) {
      encoding.rex = 0;  // counts only directly before the opcode
      encoding.operand_size_prefix |= byte == 0x66;
      encoding.address_size_prefix |= byte == 0x67;
    } else {
      return byte;
    }
  }
}

void read_opcode(uint8_t first, ByteReader& reader, Encoding& encoding) {
  unsigned map = 0;
  uint8_t last = first;
  if (first == 0x0f) {
    map = 1;
    last = reader.read<uint8_t>();
    if (last == 0x38 || last == 0x3a) {
      map = last == 0x38 ? 2 : 3;
      last = reader.read<uint8_t>();
    }
  } else if (first == 0xc4 || first == 0xc5 || first == 0x62) {
    encoding.scheme = first == 0x62 ? Scheme::Evex : Scheme::Vex;
    const auto selector = reader.read<uint8_t>();
    map = 1;
    if (first != 0xc5) {
      map = selector & (first == 0x62 ? 0x07U : 0x1fU);
      reader.take(first == 0x62 ? 2 : 1);
    }
    last = reader.read<uint8_t>();
  }
  encoding.opcode = static_cast<uint16_t>(map << 8 | last);
}

char shape_of(const Encoding& encoding) {
  const uint8_t last = encoding.opcode & 0xff;
  const bool is_legacy = encoding.scheme == Scheme::Legacy;
  switch (encoding.opcode >> 8) {
    case 0:
      return is_legacy ? kOneByteShapes[last] : 'x';
    case 1:
      if (is_legacy || last == 0x77) return kTwoByteShapes[last];
      return kTwoByteShapes[last] == 'B' ? 'B' : 'm';
    case 2:
      return 'm';
    case 3:
      return 'B';
    case 5:
    case 6:
      return encoding.scheme == Scheme::Evex ? 'm' : 'x';
    default:
      return 'x';
  }
}

void read_modrm(ByteReader& reader, Encoding& encoding) {
  const auto modrm = reader.read<uint8_t>();
  const unsigned mode = modrm >> 6;
  const bool extend_base = (encoding.rex & 1) != 0;
  encoding.extension = (modrm >> 3) & 7;
  encoding.reg = numbered(encoding.extension, (encoding.rex & 4) != 0);
  if (mode == 3) {
    encoding.rm = numbered(modrm, extend_base);
    return;
  }

  encoding.has_memory = true;
  const bool has_sib = (modrm & 7) == 4;
  const uint8_t base = has_sib ? reader.read<uint8_t>() : modrm;
  if (has_sib) {
    const Register index = numbered(base >> 3, (encoding.rex & 2) != 0);
    if (index != Register::Rsp) encoding.index = index;
  }
  const bool lacks_base = mode == 0 && (base & 7) == 5;
  if (!lacks_base) {
    encoding.base = numbered(base, extend_base);
  } else if (!has_sib) {
    encoding.base = Register::Rip;
  }
  if (mode != 0 || lacks_base) {
    encoding.displacement_offset = static_cast<uint8_t>(reader.position());
    encoding.displacement = static_cast<int32_t>(reader.read_signed(mode == 1 ? 1 : 4));
  }
}

size_t immediate_size(char shape, const Encoding& encoding) {
  const size_t word = encoding.operand_size_prefix && !encoding.is_wide() ? 2 : 4;
  switch (shape) {
    case 'b':
    case 'B':
    case 'r':
      return 1;
    case 'w':
    case 'e':
      return 2;
    case 'z':
    case 'Z':
    case 'R':
      return word;
    case 'v':
      return encoding.is_wide() ? 8 : word;
    case 'a':
      return encoding.address_size_prefix ? 4 : 8;
    case 't':
      if (encoding.extension > 1) return 0;
      return encoding.opcode == 0xf6 ? 1 : word;
    default:
      return 0;
  }
}

}  // namespace

std::optional<Encoding> parse_encoding(Bytes code) {
  ByteReader reader(code.first(std::min(code.size(), kMaxInstructionLength)));
  Encoding encoding;
  read_opcode(read_prefixes(reader, encoding), reader, encoding);

  const char shape = shape_of(encoding);
  if (shape == 'x') return std::nullopt;
  if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't') read_modrm(reader, encoding);
  if (encoding.is(0x8f) && encoding.extension != 0) return std::nullopt;  // AMD's XOP
  if (const size_t size = immediate_size(shape, encoding)) {
    encoding.immediate = reader.read_signed(size);
  }
  if (shape == 'e') reader.take(1);

  const bool is_xbegin = encoding.is(0xc7) && encoding.extension == 7;
  encoding.is_relative = shape == 'r' || shape == 'R' || is_xbegin;
  // AMD shortens such a branch, and Intel does not.
  if (encoding.is_relative && encoding.operand_size_prefix && !encoding.is_wide()) reader.fail();

  if (!reader.ok()) return std::nullopt;
  encoding.length = static_cast<uint8_t>(reader.position());
  return encoding;
}

Flow Encoding::flow() const {
  if (scheme != Scheme::Legacy) return Flow::Next;
  switch (opcode) {
    case 0xe8:
      return Flow::Call;
    case 0xff:
      if (extension == 2 || extension == 3) return Flow::Call;
      return extension == 4 || extension == 5 || extension == 7 ? Flow::Leave : Flow::Next;
    case 0xc2:  // returns
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
    case 0xe9:  // jumps
    case 0xeb:
    case 0xf4:   // hlt
    case 0x10b:  // ud2, ud1, ud0
    case 0x1b9:
    case 0x1ff:
      return Flow::Leave;
    case 0xcc:  // int3, int, int1
    case 0xcd:
    case 0xf1:
    case 0x105:  // syscall, sysenter
    case 0x134:
      return Flow::Kernel;
    case 0x100:  // the system groups, with rdtscp and xend
    case 0x101:
    case 0x131:  // rdtsc, rdpmc, cpuid
    case 0x133:
    case 0x1a2:
      return Flow::Trap;
    case 0xc6:  // xabort, xbegin
    case 0xc7:
      return extension == 7 ? Flow::Trap : Flow::Next;
    case 0x1c7:  // rdrand, rdseed, rdpid
      return has_memory ? Flow::Next : Flow::Trap;
    default:
      return is_relative ? Flow::Branch : Flow::Next;
  }
}

}  // namespace mvee::image
