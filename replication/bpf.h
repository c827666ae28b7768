// Classic BPF as seccomp accepts it. A program's own filter is stored instead of installed, since
// it would judge the monitor's injected calls and never a follower's; this evaluates it.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mvee::replication {

constexpr bool is_valid_instruction(const sock_filter& instruction, size_t following) {
  const auto [code, if_true, if_false, operand] = instruction;
  if (code > UINT8_MAX) return false;
  switch (BPF_CLASS(code)) {
    case BPF_LD:
    case BPF_LDX:
      if (code == (BPF_LD | BPF_ABS)) return operand < sizeof(seccomp_data) && operand % 4 == 0;
      if (BPF_SIZE(code) != BPF_W) return false;
      return BPF_MODE(code) == BPF_MEM ? operand < BPF_MEMWORDS
                                       : BPF_MODE(code) == BPF_IMM || BPF_MODE(code) == BPF_LEN;
    case BPF_ST:
    case BPF_STX:
      return code == BPF_CLASS(code) && operand < BPF_MEMWORDS;
    case BPF_ALU:
      if (BPF_SRC(code) == BPF_K && BPF_OP(code) == BPF_DIV) return operand != 0;
      if (BPF_SRC(code) == BPF_K && (BPF_OP(code) == BPF_LSH || BPF_OP(code) == BPF_RSH)) {
        return operand < 32;
      }
      return BPF_OP(code) < BPF_NEG || BPF_OP(code) == BPF_XOR || code == (BPF_ALU | BPF_NEG);
    case BPF_JMP:
      if (BPF_OP(code) == BPF_JA) return BPF_SRC(code) == BPF_K && operand < following;
      return BPF_OP(code) <= BPF_JSET && if_true < following && if_false < following;
    case BPF_RET:
      return code == (BPF_RET | BPF_K) || code == (BPF_RET | BPF_A);
    default:
      return code == (BPF_MISC | BPF_TAX) || code == (BPF_MISC | BPF_TXA);
  }
}

constexpr bool is_valid_filter(std::span<const sock_filter> program) {
  if (program.empty() || program.size() > BPF_MAXINSNS) return false;
  for (size_t index = 0; index < program.size(); ++index) {
    if (!is_valid_instruction(program[index], program.size() - index - 1)) return false;
  }
  return BPF_CLASS(program.back().code) == BPF_RET;
}

constexpr uint32_t compute(uint16_t operation, uint32_t a, uint32_t b) {
  switch (operation) {
    // clang-format off
    case BPF_ADD: return a + b;
    case BPF_SUB: return a - b;
    case BPF_MUL: return a * b;
    case BPF_DIV: return a / b;
    case BPF_OR: return a | b;
    case BPF_AND: return a & b;
    case BPF_LSH: return a << (b % 32);
    case BPF_RSH: return a >> (b % 32);
    case BPF_XOR: return a ^ b;
    default: return -a;
      // clang-format on
  }
}

constexpr bool holds(uint16_t test, uint32_t a, uint32_t b) {
  if (test == BPF_JEQ) return a == b;
  if (test == BPF_JSET) return (a & b) != 0;
  return test == BPF_JGT ? a > b : a >= b;
}

struct Verdict {
  uint32_t action = SECCOMP_RET_ALLOW;
  bool by_number_alone = true;  // neither the arguments nor the address were looked at
};

// Precondition: is_valid_filter.
inline Verdict evaluate(std::span<const sock_filter> program, const seccomp_data& call) {
  std::array<uint32_t, sizeof call / 4> words{};
  __builtin_memcpy(words.data(), &call, sizeof call);
  std::array<uint32_t, BPF_MEMWORDS> memory{};
  uint32_t a = 0;
  uint32_t x = 0;
  bool by_number_alone = true;
  for (size_t index = 0;; ++index) {
    const auto [code, if_true, if_false, k] = program[index];
    const uint32_t operand = BPF_SRC(code) == BPF_X ? x : k;
    switch (BPF_CLASS(code)) {
      case BPF_LD:
      case BPF_LDX: {
        uint32_t value = BPF_MODE(code) == BPF_LEN ? sizeof call : k;
        if (BPF_MODE(code) == BPF_MEM) value = memory[k];
        if (BPF_MODE(code) == BPF_ABS) {
          value = words[k / 4];
          by_number_alone &= k < offsetof(seccomp_data, instruction_pointer);
        }
        (BPF_CLASS(code) == BPF_LD ? a : x) = value;
        break;
      }
      case BPF_ST:
      case BPF_STX:
        memory[k] = code == BPF_ST ? a : x;
        break;
      case BPF_ALU:
        if (BPF_OP(code) == BPF_DIV && operand == 0) return {0, by_number_alone};
        a = compute(BPF_OP(code), a, operand);
        break;
      case BPF_JMP:
        if (BPF_OP(code) == BPF_JA) {
          index += k;
        } else {
          index += holds(BPF_OP(code), a, operand) ? if_true : if_false;
        }
        break;
      case BPF_RET:
        return {BPF_RVAL(code) == BPF_A ? a : k, by_number_alone};
      default:
        if (BPF_MISCOP(code) == BPF_TAX) {
          x = a;
        } else {
          a = x;
        }
    }
  }
}

constexpr bool allows(uint32_t action) {
  const uint32_t kind = action & SECCOMP_RET_ACTION_FULL;
  return kind == SECCOMP_RET_ALLOW || kind == SECCOMP_RET_LOG;
}

// For a call from mvee's vDSO: whether the kernel's would have entered the kernel, where a filter
// could see it. Hooks call getppid there, and the program's filter cannot know of hooks.
constexpr bool leaves_vdso(uint64_t number, uint64_t first_argument) {
  constexpr uint32_t kVdsoClocks = 0b1000'1111'0011;  // all that do not count CPU time or wake up
  const auto clock = static_cast<uint32_t>(first_argument);
  return (number == SYS_clock_gettime || number == SYS_clock_getres) &&
         (clock >= 32 || (kVdsoClocks >> clock & 1) == 0);
}

// Chains of filters, which GHUMVEE stores for IP-MON. Each filter follows an instruction whose `k`
// is its length, and a length of 0 ends the chain.
struct FilterChains {
  [[nodiscard]] bool allows_call(uint32_t start, const seccomp_data& call) const {
    for (uint32_t at = start; code[at].k != 0; at += code[at].k + 1) {
      if (!allows(evaluate({&code[at + 1], code[at].k}, call).action)) return false;
    }
    return true;
  }

  uint32_t used;
  std::array<sock_filter, 1 << 15> code;
};

}  // namespace mvee::replication
