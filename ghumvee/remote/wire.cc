#include "ghumvee/remote/wire.h"

#include <bit>
#include <csignal>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "ghumvee/remote/fields.h"
#include "replication/descriptor_kinds.h"
#include "replication/policy.h"
#include "replication/token.h"

namespace mvee::remote {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;
using replication::Entry;
using replication::Item;

static_assert(std::endian::native == std::endian::little);

// More than the strings that fit into the kernel's limit, and it bounds what decoding allocates.
constexpr size_t kMostElements = size_t{1} << 20;
constexpr size_t kMostStructures = replication::kMaxSeats;

void require(bool condition, const char* problem) {
  if (!condition) throw Garbled(problem);
}

template <class T>
void write_members(pbf_writer& out, const T& message);

template <class T>
void write_field(pbf_writer& out, uint32_t tag, const T& value) {
  if constexpr (std::is_same_v<T, int64_t>) {
    out.add_sint64(tag, value);
  } else if constexpr (std::is_scalar_v<T>) {
    out.add_uint64(tag, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.add_bytes(tag, value);
  } else if constexpr (kIs<T, std::optional>) {
    if (value) write_field(out, tag, *value);
  } else if constexpr (kIs<T, std::vector>) {
    for (const auto& element : value) write_field(out, tag, element);
  } else {
    pbf_writer inner(out, tag);
    write_members(inner, value);
  }
}

template <class T>
void write_members(pbf_writer& out, const T& message) {
  if constexpr (kIs<T, std::variant>) {
    std::visit([&](const auto& held) { write_field(out, message.index() + 1, held); }, message);
  } else {
    uint32_t tag = 0;
    std::apply([&](const auto&... field) { (write_field(out, ++tag, field), ...); },
               fields_of(message));
  }
}

template <class T>
void read_members(pbf_reader in, T& message);

template <class T>
T read_number(pbf_reader& in) {
  require(in.wire_type() == pbf_wire_type::varint, "a number has another type");
  if constexpr (std::is_same_v<T, int64_t>) {
    return in.get_sint64();
  } else {
    const uint64_t number = in.get_uint64();
    if constexpr (std::is_enum_v<T>) {
      require(number <= static_cast<uint64_t>(T::Last), "it has an unknown kind");
    } else {
      require(number <= std::numeric_limits<T>::max(), "a number is too large");
    }
    return static_cast<T>(number);
  }
}

template <class T>
void read_field(pbf_reader& in, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    value = read_number<T>(in);
  } else if constexpr (kIs<T, std::optional>) {
    read_field(in, value.emplace());
  } else if constexpr (kIs<T, std::vector>) {
    const bool has_structures = requires { T::value_type::kFields; };
    require(value.size() < (has_structures ? kMostStructures : kMostElements),
            "a list is too long");
    read_field(in, value.emplace_back());
  } else {
    require(in.wire_type() == pbf_wire_type::length_delimited, "a field has another type");
    if constexpr (std::is_same_v<T, std::string>) {
      value = in.get_bytes();
    } else {
      read_members(in.get_message(), value);
    }
  }
}

template <class T>
void read_members(pbf_reader in, T& message) {
  if constexpr (kIs<T, std::variant>) {
    require(in.next() && choose_alternative(message, in.tag() - 1), "it has an unknown type");
    std::visit([&](auto& held) { read_field(in, held); }, message);
    require(!in.next(), "it has two types");
  } else {
    uint32_t seen = 0;
    while (in.next()) {
      const uint32_t wanted = in.tag();
      require(wanted <= T::kFields, "it has an unknown field");
      seen |= 1U << wanted;
      uint32_t tag = 0;
      std::apply([&](auto&... field) { ((++tag == wanted ? read_field(in, field) : void()), ...); },
                 fields_of(message));
    }
    const auto check_presence = [&]<class Field>(const Field&) {
      seen >>= 1;
      require((seen & 1) != 0 || kIs<Field, std::optional> || kIs<Field, std::vector>,
              "a field is missing");
    };
    std::apply([&](const auto&... field) { (check_presence(field), ...); }, fields_of(message));
  }
}

// What the receivers rely on, beyond the types.

void check_record(std::string_view record) {
  while (!record.empty()) {
    Item item{};
    require(record.size() >= sizeof item, "a record is cut short");
    std::memcpy(&item, record.data(), sizeof item);
    require(item.kind <= Item::Kind::Bytes && item.argument < syscalls::kMaxArguments,
            "a record has an unknown item");
    require(item.kind != Item::Kind::Bytes || item.value <= record.size(), "a record is cut short");
    require(item.size() <= record.size(), "a record is cut short");
    record.remove_prefix(item.size());
  }
}

void check_seat(uint32_t seat) { require(seat < replication::kMaxSeats, "a seat is too large"); }
void check_digest(const Bytes& digest) {
  require(digest.size() == kDigestSize, "a digest has another size");
}

void check(const auto& /*message*/) {}
void check(const Request& request) { check_record(request.record); }
void check(const Go& go) {
  if (go.signal.empty()) return;
  siginfo_t signal;
  require(go.signal.size() == sizeof signal, "a signal has another size");
  std::memcpy(&signal, go.signal.data(), sizeof signal);
  require(signal.si_signo > 0 && signal.si_signo < NSIG, "a signal is unknown");
}
void check(const Child& child) { check_seat(child.seat); }
void check(const Mapped& mapped) { check_digest(mapped.file.digest); }
void check(const Execution& execution) {
  check_digest(execution.program.digest);
  if (execution.interpreter) check_digest(execution.interpreter->digest);
}
void check(const Image& image) {
  require(image.places.size() == Image::kPlaces, "an image has other places");
  for (const uint64_t place : image.places) {
    require(place <= replication::kSliceSize, "a place is outside the slice");
  }
}
void check(const Stored& stored) {
  require(stored.argument < syscalls::kMaxArguments, "an argument is unknown");
}
void check(const StandIn& stand_in) {
  require(stand_in.index < replication::kLongestPointerMessage / sizeof(uint64_t),
          "a pointer is outside its message");
}
void check(const Checkpoint& checkpoint) { require(!checkpoint.kept.empty(), "no checkpoint"); }
void check(const Setup& setup) {
  require(setup.variant > 0 && setup.variant < replication::kMaxVariants, "a variant is unknown");
  for (const Hook& hook : setup.hooks) {
    require(hook.buffer <= syscalls::kMaxArguments && hook.length <= syscalls::kMaxArguments,
            "a hook has an unknown argument");
  }
}
void check(const Start& start) {
  for (const uint64_t base :
       {start.leader.code, start.leader.data, start.own.code, start.own.data}) {
    require(base != 0 && base % replication::kTiB == 0 &&
                base <= replication::kUserSpaceEnd - replication::kSliceSize,
            "a slice is out of place");
  }
  require(replication::zone::kRuntime.contains(start.runtime) &&
              start.runtime % replication::kPageSize == 0,
          "the runtime is out of place");
  require(start.limits.size() == Start::kLimits, "it has other limits");
  check_seat(start.seat);
  check(start.execution);
}
void check(const Cue& cue) {
  check_seat(cue.seat);
  std::visit([](const auto& event) { check(event); }, cue.event);
}
void check(const Batch& batch) {
  for (std::string_view rest = batch.entries; !rest.empty();) {
    const BatchEntry entry = take_entry(rest);
    if (entry.kind == Entry::Kind::Call) check_record(entry.payload);
  }
}
void check(const Chunk& chunk) { check_digest(chunk.digest); }
void check(const Want& want) { check_digest(want.digest); }
void check(const Reassign& reassign) {
  for (const Role& role : reassign.roles) check_seat(role.seat);
}
void check(const Verdict& verdict) {
  require(!verdict.headline.empty() && !verdict.hint.empty(), "a verdict says nothing");
}

struct [[gnu::packed]] EntryHeader {
  uint32_t size;
  uint32_t extra;
  int64_t value;
  uint16_t seat;
  Entry::Kind kind;
  uint8_t flags;
};

}  // namespace

void encode(const Message& message, Bytes& frames) {
  const size_t start = frames.size();
  frames.resize(start + sizeof(uint32_t));
  {
    pbf_writer out(frames);
    write_members(out, message);
  }
  const auto size = static_cast<uint32_t>(frames.size() - start - sizeof(uint32_t));
  std::memcpy(&frames[start], &size, sizeof size);
}

Message decode(std::string_view bytes) {
  require(bytes.size() <= kLargestMessage, "it is too large");
  Message message;
  try {
    read_members(pbf_reader(bytes.data(), bytes.size()), message);
  } catch (const protozero::exception&) {
    throw Garbled("it is not well-formed");
  }
  std::visit([](const auto& held) { check(held); }, message);
  return message;
}

void append_entry(const BatchEntry& entry, Bytes& entries) {
  const EntryHeader header{static_cast<uint32_t>(entry.payload.size()),
                           entry.extra,
                           entry.value,
                           entry.seat,
                           entry.kind,
                           entry.flags};
  entries.append(reinterpret_cast<const char*>(&header), sizeof header);
  entries.append(entry.payload);
}

BatchEntry take_entry(std::string_view& entries) {
  EntryHeader header{};
  require(entries.size() >= sizeof header, "an entry is cut short");
  std::memcpy(&header, entries.data(), sizeof header);
  entries.remove_prefix(sizeof header);
  require(header.size <= entries.size(), "an entry is cut short");
  require(header.size <= replication::Ring::kMaxPayload - sizeof(syscalls::Arguments),
          "an entry is too large");
  require(header.kind <= Entry::Kind::Output, "an entry has an unknown kind");
  const unsigned allowed = header.kind == Entry::Kind::Call ? unsigned{Entry::kTolerated}
                                                            : Entry::kThenTrap | Entry::kNotRun;
  require((header.flags & ~allowed) == 0, "an entry has an unknown flag");
  check_seat(header.seat);
  const BatchEntry entry{header.kind,  header.flags, header.seat,
                         header.extra, header.value, entries.substr(0, header.size)};
  entries.remove_prefix(header.size);
  return entry;
}

}  // namespace mvee::remote
