// TLS 1.3 with a pre-shared key and no certificates, for one reading thread and any that write.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/remote/messages.h"

struct ssl_st;

namespace mvee::remote {

// Starts OpenSSL. Throws Failure if others can read the file, or it holds too little.
Bytes read_key(const std::string& path);

// Each function throws a Failure whose text says what became of the link or of "it", the peer.
class Tls {
 public:
  enum class Role : uint8_t { Client, Server };

  // Until end_probation(), the peer has a few seconds in all to send what is asked for.
  Tls(Descriptor socket, Bytes key, Role role);
  void end_probation() { deadline_.reset(); }

  void write(std::string_view bytes);
  // Returns once all that was written has arrived, or a second after it last came closer to that.
  void linger() const;
  // False if the peer has closed the link before the first byte.
  bool read(char* bytes, size_t size);

  [[nodiscard]] const Bytes& key() const { return key_; }

 private:
  void shake_hands();
  // Precondition: `ssl_mutex_` is held, or there is one thread.
  void take_ciphertext();
  void send_ciphertext();
  bool receive_ciphertext();

  Descriptor socket_;
  Bytes key_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::mutex ssl_mutex_;  // never held across a call that may block
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  std::mutex write_mutex_;
  Bytes outgoing_;
  Bytes incoming_;
};

}  // namespace mvee::remote
