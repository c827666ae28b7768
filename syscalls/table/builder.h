// The words with which a row says who runs a call, and how. A row begins as strict as it can be,
// and each further word states one fact about the call.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>

#include "syscalls/abi/names.h"
#include "syscalls/abi/numbers.h"
#include "syscalls/table/arguments.h"
#include "syscalls/table/row.h"

namespace mvee::syscalls::table {

using ArgumentList = std::array<Argument, kMaxArguments>;

inline constexpr Relaxation kBase{Level::Base};
inline constexpr Relaxation kReads{Level::NonSocketRo, Level::SocketRo};
inline constexpr Relaxation kWrites{Level::NonSocketRw, Level::SocketRw};
inline constexpr Relaxation kSocketReads{Level::SocketRo};
inline constexpr Relaxation kSocketWrites{Level::SocketRw};
inline constexpr Relaxation kFull{Level::Full};

class Row {
 public:
  constexpr Row(uint16_t number, Runs runs_in, const ArgumentList& arguments)
      : call_{.name = call_name(number), .number = number, .args = arguments, .runs_in = runs_in} {}

  // The row applies only if the argument's low 32 bits, masked, have this value.
  constexpr Row& when(const char* command, uint8_t argument, uint32_t value, uint32_t mask = ~0U) {
    call_.command = command;
    call_.when = {argument, mask, value};
    return *this;
  }
  constexpr Row& also(uint8_t argument, uint32_t value, uint32_t mask = ~0U) {
    call_.also = {argument, mask, value};
    return *this;
  }
  constexpr Row& blocks() {
    call_.may_block = true;
    return *this;
  }
  // The call only takes input, so the leader may run ahead of the followers.
  constexpr Row& input(Relaxation from = {}) {
    call_.effect = false;
    return relaxed(from);
  }
  constexpr Row& relaxed(Relaxation from) {
    call_.relaxed_from = from;
    return *this;
  }
  constexpr Row& key_in(uint8_t argument) {
    call_.key_argument = argument;
    return *this;
  }
  constexpr Row& caveat(const char* text) {
    call_.caveat = text;
    return *this;
  }
  constexpr Row& fails_with(uint8_t error) {
    call_.error = error;
    return *this;
  }

  constexpr operator Call() const { return call_; }  // NOLINT(google-explicit-constructor)

 private:
  Call call_;
};

constexpr Row leader(uint16_t number, const ArgumentList& arguments = {}) {
  return {number, Runs::Leader, arguments};
}
constexpr Row leader_first(uint16_t number, const ArgumentList& arguments = {}) {
  return {number, Runs::LeaderFirst, arguments};
}
constexpr Row everywhere(uint16_t number, const ArgumentList& arguments = {}) {
  return {number, Runs::Everywhere, arguments};
}
constexpr Row handler(uint16_t number, const ArgumentList& arguments = {}) {
  return {number, Runs::Handler, arguments};
}
// Choose the error that makes programs fall back: usually the one of a kernel without the feature.
constexpr Row refused(uint16_t number, uint8_t error, const char* reason,
                      const ArgumentList& arguments = {}) {
  return Row(number, Runs::Nowhere, arguments).fails_with(error).caveat(reason);
}

}  // namespace mvee::syscalls::table
