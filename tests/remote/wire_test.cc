// Properties of the messages' encoding, on seeded random input.
#include "ghumvee/remote/wire.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "ghumvee/remote/fields.h"

namespace mvee::remote {
namespace {

// Its values are often, but not always, ones that the decoder takes.
class Drawer {
 public:
  uint64_t below(uint64_t bound) { return random_() % bound; }

  template <class T>
  void draw(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(below(static_cast<uint64_t>(T::Last) + 1));
    } else if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(below(4) == 0 ? random_() >> below(64) : below(6));
    } else if constexpr (std::is_same_v<T, std::string>) {
      value.resize(std::array<size_t, 4>{0, kDigestSize, kDigestSize, below(300)}[below(4)]);
      for (char& letter : value) letter = static_cast<char>(random_());
    } else if constexpr (kIs<T, std::optional>) {
      if (below(2) == 0) draw(value.emplace());
    } else if constexpr (kIs<T, std::vector>) {
      value.resize(below(4));
      for (auto& element : value) draw(element);
    } else if constexpr (kIs<T, std::variant>) {
      choose_alternative(value, below(std::variant_size_v<T>));
      std::visit([this](auto& held) { this->draw(held); }, value);
    } else {
      std::apply([this](auto&... field) { (this->draw(field), ...); }, fields_of(value));
    }
  }

 private:
  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded on purpose
};

template <class T>
bool is_equal(const T& a, const T& b) {
  if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string>) {
    return a == b;
  } else if constexpr (kIs<T, std::optional>) {
    return a && b ? is_equal(*a, *b) : !a && !b;
  } else if constexpr (kIs<T, std::vector>) {
    return std::ranges::equal(a, b, is_equal<typename T::value_type>);
  } else if constexpr (kIs<T, std::variant>) {
    const auto is_held = [&]<class Held>(const Held& held) {
      return is_equal(held, std::get<Held>(b));
    };
    return a.index() == b.index() && std::visit(is_held, a);
  } else {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return (is_equal(std::get<kIndex>(fields_of(a)), std::get<kIndex>(fields_of(b))) && ...);
    }
    (std::make_index_sequence<T::kFields>());
  }
}

Bytes bytes_of(const Message& message) {
  Bytes frame;
  encode(message, frame);
  return frame.substr(sizeof(uint32_t));
}

std::optional<Message> try_to_decode(const Bytes& bytes) {
  try {
    return decode(bytes);
  } catch (const Garbled&) {
    return std::nullopt;
  }
}

TEST(Wire, GivesBackEachMessageThatItTakes) {
  Drawer drawer;
  std::set<size_t> types;
  for (int round = 0; round < 4000; ++round) {
    Message message;
    drawer.draw(message);
    const std::optional<Message> decoded = try_to_decode(bytes_of(message));
    if (!decoded) continue;
    ASSERT_TRUE(is_equal(*decoded, message)) << "in round " << round;
    types.insert(message.index());
  }
  // Chance makes no valid Start.
  EXPECT_EQ(types.size(), std::variant_size_v<Message> - 1);
}

TEST(Wire, RefusesEachMessageThatIsCutShort) {
  Drawer drawer;
  for (int round = 0; round < 2000; ++round) {
    Message message;
    drawer.draw(message);
    const Bytes bytes = bytes_of(message);
    ASSERT_FALSE(try_to_decode(bytes.substr(0, drawer.below(bytes.size())))) << round;
  }
}

TEST(Wire, RefusesADamagedMessageOrTakesItForOneThatItCanSend) {
  Drawer drawer;
  int refused = 0;
  for (int round = 0; round < 4000; ++round) {
    Message message;
    drawer.draw(message);
    Bytes bytes = bytes_of(message);
    bytes[drawer.below(bytes.size())] = static_cast<char>(drawer.below(256));
    const std::optional<Message> decoded = try_to_decode(bytes);
    refused += decoded ? 0 : 1;
    ASSERT_TRUE(!decoded || is_equal(decode(bytes_of(*decoded)), *decoded)) << round;
  }
  EXPECT_GT(refused, 1000);
}

TEST(Wire, RefusesWhatWouldLeadOutsideATable) {
  const auto batch_with = [](const BatchEntry& entry) {
    Batch batch;
    append_entry(entry, batch.entries);
    return bytes_of(batch);
  };
  const Bytes large(replication::Ring::kMaxPayload, 0);
  EXPECT_TRUE(try_to_decode(batch_with({.seat = 1})));
  EXPECT_FALSE(try_to_decode(batch_with({.seat = 0xffff})));
  EXPECT_FALSE(try_to_decode(batch_with({.kind = replication::Entry::Kind::Sync})));
  EXPECT_FALSE(try_to_decode(batch_with({.payload = large})));
  EXPECT_FALSE(try_to_decode(batch_with({.payload = "half an item"})));
  EXPECT_FALSE(try_to_decode(bytes_of(Cue{.event = Stored{6, 0}})));
  EXPECT_FALSE(try_to_decode(bytes_of(Cue{.event = Go{.signal = Bytes(128, 0x7f)}})));
}

}  // namespace
}  // namespace mvee::remote
