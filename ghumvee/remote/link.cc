#include "ghumvee/remote/link.h"

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <thread>

#include "ghumvee/base/error.h"
#include "ghumvee/tracee/time_stamps.h"
#include "syscalls/abi/isa.h"
#include "syscalls/table/lookup.h"

namespace mvee::remote {
namespace {

// Comes before any message, so that it means the same in every version.
struct Preamble {
  std::array<char, 4> name{'m', 'v', 'e', 'e'};
  uint32_t version = 0;
};

}  // namespace

Hello own_hello() {
  Hello hello{syscalls::abi::kNative.name};
  for (const syscalls::Call& call : syscalls::all_calls()) {
    hello.calls.resize(call.number + 1);
    hello.calls.back() = call.name;
  }
  return hello;
}

Link::Link(Descriptor socket, const Bytes& key, Tls::Role role, uint32_t version)
    : tls_(std::move(socket), key, role) {
  const Preamble own{.version = version};
  tls_.write({reinterpret_cast<const char*>(&own), sizeof own});
  Preamble other;
  if (!tls_.read(reinterpret_cast<char*>(&other), sizeof other) || other.name != own.name) {
    throw Failure("it has the key, but does not speak mvee's protocol");
  }
  if (other.version != version) {
    throw Failure(fmt::format(
        "it speaks version {} of the protocol, and this mvee version {}; use the same release on "
        "both hosts",
        other.version, version));
  }
  send(own_hello());
  std::optional<Message> first = receive();
  if (!first || !std::holds_alternative<Hello>(*first)) throw Failure("it has not said hello");
  peer_ = std::get<Hello>(std::move(*first));
  tls_.end_probation();
}

void Link::send(const Message& message) {
  Bytes frame;
  encode(message, frame);
  tls_.write(frame);
}

void Link::send_last(const Message& message) {
  send(message);
  tls_.linger();
}

std::optional<Message> Link::receive() {
  uint32_t size = 0;
  if (!tls_.read(reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  if (size > kLargestMessage) {
    throw Failure(fmt::format("it has sent an oversized message: {} bytes, where the limit is {}",
                              size, kLargestMessage));
  }
  if (frame_.size() < size) frame_.resize(size);
  if (!tls_.read(frame_.data(), size)) return std::nullopt;
  try {
    return decode({frame_.data(), size});
  } catch (const Garbled& garbled) {
    throw Failure(fmt::format("it has sent a garbled message: {}", garbled.what()));
  }
}

void start_thread(const cpu_set_t& cores, std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::optional<Failure> failure;
  try {
    std::thread([cores, body = std::move(body)] {
      sched_setaffinity(0, sizeof cores, &cores);
      forbid_time_stamps();
      body();
    }).detach();
  } catch (const std::system_error& error) {
    failure = Failure(fmt::format("cannot start a thread of the monitor: {}", error.what()));
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (failure) throw Failure(*failure);
}

}  // namespace mvee::remote
