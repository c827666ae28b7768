#include "ghumvee/debug/differing_data.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>

#include "loader/heap/contract.h"

namespace mvee {
namespace {

using replication::Item;

constexpr uint64_t kContextBefore = 16;
constexpr uint64_t kContextAfter = 16;
constexpr size_t kAddressBytes = 6;

struct BytePlace {
  size_t piece;
  uint64_t offset;
};

// The bytes of one variant around the difference.
struct Window {
  std::vector<uint8_t> bytes;
  size_t focus = 0;
  bool is_cut_before = false;
  bool is_cut_after = false;
};

const Piece* piece_at(const Record& record, size_t index) {
  return index < record.pieces().size() ? &record.pieces()[index] : nullptr;
}

// Comparison stops at unequal lengths, but the bytes tell why they are unequal.
std::optional<BytePlace> find_differing_byte(const Record& leader, const Record& follower,
                                             const Difference& difference) {
  if (difference.offset) return BytePlace{difference.piece, *difference.offset};
  constexpr size_t kSearchedPieces = 1024;
  constexpr size_t kSearchedBytes = 64 * 1024;
  const auto start_of = [&](const Record& record, const Piece& piece) {
    std::vector<uint8_t> bytes(std::min<uint64_t>(piece.item.value, kSearchedBytes));
    bytes.resize(record.read(piece, 0, bytes));
    return bytes;
  };
  for (size_t index = difference.piece; index < difference.piece + kSearchedPieces; ++index) {
    const Piece* ours = piece_at(leader, index);
    const Piece* theirs = piece_at(follower, index);
    if (ours == nullptr || theirs == nullptr || ours->item.kind != theirs->item.kind ||
        ours->item.argument != difference.argument) {
      break;
    }
    if (ours->item.kind != Item::Kind::Bytes) continue;
    const auto left = start_of(leader, *ours);
    const auto right = start_of(follower, *theirs);
    if (left == right) continue;
    const auto first = std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first;
    return BytePlace{index, static_cast<uint64_t>(first - left.begin())};
  }
  return std::nullopt;
}

// The parts of a vector count as one buffer.
uint64_t offset_in_argument(const Record& record, BytePlace place) {
  const uint8_t argument = record.pieces()[place.piece].item.argument;
  for (const Piece& piece : std::span(record.pieces()).first(place.piece)) {
    if (piece.item.argument == argument && piece.item.kind == Item::Kind::Bytes) {
      place.offset += piece.item.value;
    }
  }
  return place.offset;
}

std::optional<Window> window_at(const Record& record, BytePlace place) {
  const Piece* piece = piece_at(record, place.piece);
  if (piece == nullptr || piece->item.kind != Item::Kind::Bytes) return std::nullopt;
  const uint64_t start = place.offset - std::min(place.offset, kContextBefore);
  Window window{.focus = place.offset - start, .is_cut_before = start != 0};
  window.bytes.resize(window.focus + kContextAfter);
  window.bytes.resize(record.read(*piece, start, window.bytes));
  window.is_cut_after = start + window.bytes.size() < piece->item.value;
  return window;
}

std::string excerpt_of(const Window& window) {
  return (window.is_cut_before ? "..." : "") + quoted(window.bytes) +
         (window.is_cut_after ? "..." : "");
}

// Ways in which an address may cover the differing byte.
using Reading = std::function<std::optional<uint64_t>(const Window&)>;

Reading as_word(size_t back) {
  return [back](const Window& window) -> std::optional<uint64_t> {
    if (back > window.focus || window.focus - back + kAddressBytes > window.bytes.size()) return {};
    uint64_t word = 0;
    const size_t start = window.focus - back;
    std::memcpy(&word, &window.bytes[start], std::min(sizeof word, window.bytes.size() - start));
    return word;
  };
}

Reading as_digits(int base) {
  return [base](const Window& window) -> std::optional<uint64_t> {
    const std::string_view text = image::as_text(window.bytes);
    const char* digits = base == 16 ? "0123456789abcdefABCDEF" : "0123456789";
    const size_t start = text.substr(0, window.focus).find_last_not_of(digits) + 1;
    uint64_t number = 0;
    if (std::from_chars(text.begin() + start, text.end(), number, base).ec != std::errc())
      return {};
    return number;
  };
}

// Slices lie whole terabytes apart, so of an address this is the one byte that differs.
bool is_top_of_address(const Comparison& sides, const Window& ours, const Window& theirs) {
  if (ours.focus >= ours.bytes.size() || theirs.focus >= theirs.bytes.size()) return false;
  const uint64_t address = uint64_t{ours.bytes[ours.focus]} * replication::kTiB;
  return sides.leader_map.contains(address) &&
         sides.leader_map.translate(address, sides.own_map) / replication::kTiB ==
             theirs.bytes[theirs.focus];
}

// A string ends at the leader's filler. The compiler's pattern for fresh variables is a filler too.
bool is_filler(const Comparison& sides, const Window& ours, const Window& theirs) {
  return !sides.keeps_offsets && theirs.focus < theirs.bytes.size() &&
         theirs.bytes[theirs.focus] >= heap::filler_of(replication::kMaxVariants - 1) &&
         (ours.focus >= ours.bytes.size() || ours.bytes[ours.focus] == heap::filler_of(0));
}

constexpr const char* kDerivedHint =
    "the data that differs is no address: it was computed from one, as a hash or an order may be, "
    "or it is uninitialised. Try --layout code, or --tolerate if it goes to a log";

void hint_at_leftovers(Finding& finding) {
  finding.kind = "uninitialised";
  finding.hint =
      "the bytes that differ are only part of an address, which is what uninitialised memory, "
      "such as the padding of a structure, tends to hold";
}

class Analysis {
 public:
  Analysis(const Comparison& sides, Finding& finding)
      : sides_(sides), variant_(sides.variant), finding_(finding) {}

  void look_at_bytes(BytePlace place) {
    std::vector<std::optional<Window>> windows;
    for (unsigned v = 0; v < sides_.arrivals.size(); ++v) {
      const auto& window = windows.emplace_back(
          has_same_call(v) ? window_at(sides_.arrivals[v].record, place) : std::nullopt);
      if (window) finding_.variants[v].excerpt = excerpt_of(*window);
    }
    const auto reads_as_address = [&](const Reading& reading, const char* manner) {
      return name_addresses(
          [&](unsigned v) { return windows[v] ? reading(*windows[v]) : std::nullopt; }, manner);
    };
    for (size_t back = kAddressBytes; back-- > 0;) {
      if (reads_as_address(as_word(back), "")) return;
    }
    if (reads_as_address(as_digits(16), ", written in hexadecimal") ||
        reads_as_address(as_digits(10), ", written in decimal")) {
      return;
    }
    const auto& ours = windows[0];
    const auto& theirs = windows[variant_];
    if (ours && theirs && is_filler(sides_, *ours, *theirs)) {
      finding_.kind = "uninitialised";
      finding_.hint =
          "the bytes that differ are each variant's filler, so the program was about to send "
          "memory that is uninitialised, freed, or beyond the end of its buffer";
    } else if (ours && theirs && is_top_of_address(sides_, *ours, *theirs)) {
      hint_at_leftovers(finding_);
    }
  }

  void look_at_word(size_t index) {
    const auto word = [&](unsigned v) -> std::optional<uint64_t> {
      const Piece* piece = has_same_call(v) ? piece_at(sides_.arrivals[v].record, index) : nullptr;
      return piece == nullptr ? std::nullopt : std::optional(piece->item.value);
    };
    for (unsigned v = 0; v < sides_.arrivals.size(); ++v) {
      const auto value = word(v);
      if (!value) continue;
      // Such as a string that the others' vector lacks.
      if (const auto bytes = window_at(sides_.arrivals[v].record, {index, 0})) {
        finding_.variants[v].excerpt = excerpt_of(*bytes);
      } else {
        finding_.variants[v].excerpt =
            *value > UINT32_MAX ? fmt::format("{:#x}", *value) : std::to_string(*value);
      }
    }
    if (name_addresses(word, "")) {
      const Piece* piece = piece_at(sides_.arrivals[0].record, index);
      if (piece == nullptr || piece->item.kind != Item::Kind::Address) return;
      finding_.kind = "place";
      finding_.hint =
          "the variants name different places in their own memory, as an allocator does whose "
          "choices depend on whole addresses. Try --layout code";
      return;
    }
    const auto value = word(0);
    if (value && value == word(variant_) &&
        (sides_.meaning_of(0, *value) || sides_.meaning_of(variant_, *value))) {
      finding_.kind = "foreign-address";
      finding_.hint =
          "the variants pass the same address, which is valid in only one of them: it has come "
          "from outside or from a damaged pointer";
    }
  }

 private:
  [[nodiscard]] bool has_same_call(unsigned v) const {
    const Arrival& arrival = sides_.arrivals[v];
    return arrival.kind == Arrival::Kind::Call && arrival.number == sides_.arrivals[0].number;
  }

  // True if the value is an address of its own in both of the variants that disagree.
  bool name_addresses(const std::function<std::optional<uint64_t>(unsigned)>& value_in,
                      const char* manner) {
    const auto meaning_in = [&](unsigned v) {
      const auto value = value_in(v);
      return value ? sides_.meaning_of(v, *value) : std::nullopt;
    };
    const auto ours = meaning_in(0);
    const auto theirs = ours ? meaning_in(variant_) : std::nullopt;
    if (!ours || !theirs) return false;
    for (unsigned v = 0; v < sides_.arrivals.size(); ++v) {
      const auto meaning = meaning_in(v);
      if (!meaning) continue;
      finding_.variants[v].meaning =
          fmt::format("{:#x} is {}", value_in(v).value_or(0), meaning->str());
    }
    if (!ours->is_mapped && *manner == '\0') {
      hint_at_leftovers(finding_);
      return true;
    }
    finding_.kind = "address";
    finding_.hint = fmt::format(
        "the bytes that differ are {} in each variant{}, so the program was about to disclose a "
        "pointer: on purpose, by reading too far, or in memory that it never initialised. If it is "
        "on purpose, --tolerate lets a log through, and --layout code all but the addresses of "
        "images",
        ours->kind == theirs->kind ? ours->kind : "an address", manner);
    return true;
  }

  const Comparison& sides_;
  unsigned variant_;
  Finding& finding_;
};

}  // namespace

std::string explain_difference(const Comparison& sides, const Difference& difference,
                               Finding& finding) {
  const Record& leader = sides.arrivals[0].record;
  const syscalls::Call* row = sides.arrivals[0].call;
  const char* known = row != nullptr && difference.argument < syscalls::kMaxArguments
                          ? row->args[difference.argument].name
                          : nullptr;
  const std::string name =
      known != nullptr ? known : fmt::format("argument {}", difference.argument);
  finding.argument = name;
  finding.kind = "derived";
  finding.hint = kDerivedHint;

  Analysis analysis(sides, finding);
  const auto place = find_differing_byte(leader, sides.arrivals[sides.variant].record, difference);
  if (!place) {
    analysis.look_at_word(difference.piece);
    return name + " differs";
  }
  analysis.look_at_bytes(*place);
  const uint64_t offset = offset_in_argument(leader, *place);
  finding.offset = offset;
  return fmt::format("{} differs {}from byte {}", name, difference.offset ? "" : "in length, and ",
                     offset);
}

}  // namespace mvee
