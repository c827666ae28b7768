// Rules that every row must keep. all.h asserts them, so a mistake in a row fails the build.
#pragma once

#include <cstddef>
#include <span>

#include "syscalls/codec/reading.h"
#include "syscalls/table/row.h"

namespace mvee::syscalls::table {

constexpr bool is_int(Kind kind) {
  return kind == Kind::Int || kind == Kind::Descriptor || kind == Kind::Directory ||
         kind == Kind::ClosedDescriptor;
}

constexpr bool lengths_refer_to_sizes(const Call& call) {
  for (size_t i = 0; i < kMaxArguments; ++i) {
    const Argument& argument = call.args[i];
    if (argument.count == Count::One) continue;
    const Argument& length = call.args[argument.count_argument];
    if (argument.count == Count::Pointee) {
      // A follower needs its own length word until the buffer has been stored.
      if (length.kind != Kind::Buffer || length.flow != Flow::InOut || argument.count_argument <= i)
        return false;
    } else if (argument.count == Count::Capabilities) {
      if (length.element.shape != Shape::CapabilityHeader) return false;
    } else if (length.kind != Kind::Int && length.kind != Kind::Long) {
      return false;
    }
  }
  return true;
}

constexpr bool fields_fit(const Call& call) {
  for (const Argument& argument : call.args) {
    if (!is_followed(argument.kind)) continue;
    const Element& element = argument.element;
    const bool copied =
        element.shape != Shape::Plain || element.fields[0].type != Field::Type::None;
    if (copied && element.size > codec::kBatchSize) return false;
    for (const Field& field : element.fields) {
      if (field.offset + field.size > element.size) return false;
    }
  }
  return true;
}

// Otherwise two variants could take different rows and still have equal records.
constexpr bool selectors_are_compared(const Call& call) {
  return (call.when.mask == 0 || call.args[call.when.argument].kind != Kind::Unused) &&
         (call.also.mask == 0 || call.args[call.also.argument].kind != Kind::Unused);
}

constexpr bool refusal_is_explained(const Call& call) {
  return call.runs_in == Runs::Nowhere ? call.error != 0 && call.caveat != nullptr
                                       : call.error == 0;
}

constexpr bool can_carry_the_key(const Call& call) {
  if (call.relaxed_from.file == Level::Never && call.relaxed_from.socket == Level::Never)
    return true;
  const Kind key = call.args[call.key_argument].kind;
  return call.runs_in == Runs::Leader && (key == Kind::Unused || is_int(key));
}

// The number of the first call that breaks the rule, which the compiler then prints, or -1.
constexpr int first_to_break(std::span<const Call> calls, bool (*rule)(const Call&)) {
  for (const Call& call : calls) {
    if (!rule(call)) return call.number;
  }
  return -1;
}

// The rows of a number share a key argument, and the last of them, and no other, matches anything.
constexpr int first_badly_grouped(std::span<const Call> calls) {
  for (size_t i = 0; i < calls.size(); ++i) {
    const Call& call = calls[i];
    const bool last = i + 1 == calls.size() || calls[i + 1].number != call.number;
    if (last != (call.when.mask == 0 && call.also.mask == 0)) return call.number;
    if (!last && calls[i + 1].key_argument != call.key_argument) return call.number;
  }
  return -1;
}

}  // namespace mvee::syscalls::table
