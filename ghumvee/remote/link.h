// The connection between the leader's monitor and one node.
#pragma once

#include <functional>

#include "ghumvee/remote/tls.h"
#include "ghumvee/remote/wire.h"

namespace mvee::remote {

// This host's instruction set and calls.
Hello own_hello();

// Throws as Tls does.
class Link {
 public:
  // Returns once the peer has shown that it has the key and speaks this version.
  Link(Descriptor socket, const Bytes& key, Tls::Role role, uint32_t version = kVersion);

  [[nodiscard]] const Hello& peer() const { return peer_; }

  // For any thread.
  void send(const Message& message);
  void send_frames(std::string_view frames) { tls_.write(frames); }
  void linger() const { tls_.linger(); }
  // For a sender that is about to exit: closing a socket may drop what it has yet to send.
  void send_last(const Message& message);
  // Nothing if the peer has closed the link.
  std::optional<Message> receive();

 private:
  Tls tls_;
  Hello peer_;
  Bytes frame_;
};

// A detached thread that takes no signal, and that may use every core that this process began with.
void start_thread(const cpu_set_t& cores, std::function<void()> body);

}  // namespace mvee::remote
