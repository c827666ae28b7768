// A TCP client for servers on loopback, shared by the tests and the benchmarks.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <string>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"

namespace mvee::servers {

inline sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

inline Descriptor tcp_socket() {
  return Descriptor(check(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

inline uint16_t free_port() {
  const Descriptor probe = tcp_socket();
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  check(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), "bind a socket");
  check(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size), "name a socket");
  return ntohs(address.sin_port);
}

// Every member throws if the server keeps it waiting for a minute.
class Connection {
 public:
  // Waits until the server listens. A small window makes the server's writes partial.
  explicit Connection(uint16_t port, int window = 0) {
    constexpr timeval kPatience{.tv_sec = 60};
    constexpr int kAttemptsPerSecond = 50;
    const sockaddr_in address = loopback(port);
    for (int attempt = 0; attempt < kPatience.tv_sec * kAttemptsPerSecond; ++attempt) {
      socket_ = tcp_socket();
      set_option(SO_RCVTIMEO, kPatience);
      set_option(SO_SNDTIMEO, kPatience);
      if (window != 0) set_option(SO_RCVBUF, window);
      if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
        return;
      usleep(1'000'000 / kAttemptsPerSecond);
    }
    throw Failure("the server never listened");
  }

  void send(const std::string& bytes) const {
    if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) {
      throw Failure("the server took no more input");
    }
  }

  std::string receive(size_t size) {
    while (unread_.size() < size) receive_more();
    std::string bytes = unread_.substr(0, size);
    unread_.erase(0, size);
    return bytes;
  }

  std::string receive_through(const std::string& end) {
    while (unread_.find(end) == std::string::npos) receive_more();
    return receive(unread_.find(end) + end.size());
  }

  void reset() {
    set_option(SO_LINGER, linger{.l_onoff = 1});
    socket_ = Descriptor();
  }

 private:
  void set_option(int name, const auto& value) const {
    check(setsockopt(socket_.get(), SOL_SOCKET, name, &value, sizeof value), "set a socket option");
  }

  void receive_more() {
    std::array<char, 16384> block;
    const ssize_t size =
        check(read(socket_.get(), block.data(), block.size()), "read from the server");
    if (size == 0) throw Failure("the server closed the connection");
    unread_.append(block.data(), size);
  }

  Descriptor socket_;
  std::string unread_;
};

}  // namespace mvee::servers
