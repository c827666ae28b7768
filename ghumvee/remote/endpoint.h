// HOST:PORT, and the TCP sockets for it.
#pragma once

#include <chrono>
#include <string>

#include "ghumvee/base/descriptor.h"

namespace mvee::remote {

// A link that the other host's kernel has not answered on for this long is cut.
inline constexpr std::chrono::seconds kSilence{5};

struct Endpoint {
  // Throws a Failure that completes a sentence about the option: "must be ...".
  static Endpoint parse(std::string_view text);

  std::string host;  // a name, or an address without brackets
  uint16_t port = 0;
};

// These throw Failure.
Descriptor connect_to(const Endpoint& endpoint);
Descriptor listen_on(const Endpoint& endpoint);

// Sends at once, and notices a cut link even while nothing is sent.
void tune_connection(const Descriptor& socket);

std::string own_name_of(const Descriptor& socket);
std::string peer_name_of(const Descriptor& socket);

}  // namespace mvee::remote
