// The run token. Of the leader's threads in a group only its owner runs the program's code, so the
// order of the log is the order of every store to the memory that they share.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace mvee::replication {

// A thread's number, the same in all variants. It is unique in the run, so that groups can merge.
using Seat = uint32_t;
inline constexpr Seat kMaxSeats = 16384;
inline constexpr Seat kNobody = 0xffff;

// It takes no lock, since any thread may be killed at any point. Waiters are served in turn.
class Token {
 public:
  [[nodiscard]] Seat owner() const { return owner_.load(); }

  // Takes the token, or joins the waiters; a waiter owns it once owner() says so.
  bool request(Seat seat) {
    if (take_if_free(seat)) return true;
    waiting_[seat / 64].fetch_or(bit(seat));
    if (!take_if_free(seat)) return false;
    withdraw(seat);
    return true;
  }

  // Returns the new owner, whom the caller must wake, or kNobody.
  Seat release(Seat seat) {
    for (;;) {
      const Seat next = next_waiter(seat);
      if (next != kNobody) withdraw(next);
      owner_.store(next);
      if (next != kNobody) return next;
      // A waiter that came after the search saw the token as still taken.
      if (!is_wanted() || !take_if_free(seat)) return kNobody;
    }
  }

  void withdraw(Seat seat) { waiting_[seat / 64].fetch_and(~bit(seat)); }
  [[nodiscard]] bool is_waiting(Seat seat) const {
    return (waiting_[seat / 64].load() & bit(seat)) != 0;
  }
  [[nodiscard]] bool is_wanted() const { return next_waiter(0) != kNobody; }

  // Whether any waiter, announced or not, satisfies the predicate.
  template <typename Predicate>
  [[nodiscard]] bool has_waiter(Predicate predicate) const {
    for (uint32_t word = 0; word < kWords; ++word) {
      for (uint64_t bits = waiting_[word].load(); bits != 0; bits &= bits - 1) {
        if (predicate(Seat{word * 64 + std::countr_zero(bits)})) return true;
      }
    }
    return false;
  }

  // Searches cover only the seats that were ever announced.
  void announce(Seat seat) {
    if (seat / 64 >= words_.load()) words_.store(seat / 64 + 1);
  }

 private:
  static constexpr uint32_t kWords = kMaxSeats / 64;
  static constexpr uint64_t bit(Seat seat) { return uint64_t{1} << (seat % 64); }

  bool take_if_free(Seat seat) {
    Seat expected = kNobody;
    return owner_.compare_exchange_strong(expected, seat);
  }

  [[nodiscard]] Seat next_waiter(Seat after) const {
    const uint32_t words = (words_.load() - 1) % kWords + 1;
    uint32_t word = after / 64 % words;
    uint64_t candidates = waiting_[word].load() & ~(bit(after) * 2 - 1);
    for (uint32_t step = 0; step < words && candidates == 0; ++step) {
      word = word + 1 == words ? 0 : word + 1;
      candidates = waiting_[word].load();
    }
    return candidates == 0 ? kNobody : word * 64 + std::countr_zero(candidates);
  }

  std::atomic<Seat> owner_{kNobody};
  std::atomic<uint32_t> words_{1};
  std::array<std::atomic<uint64_t>, kWords> waiting_{};
};

}  // namespace mvee::replication
