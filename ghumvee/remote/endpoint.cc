#include "ghumvee/remote/endpoint.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <vector>

#include "ghumvee/base/error.h"
#include "ghumvee/base/files.h"
#include "ghumvee/base/parse_number.h"

namespace mvee::remote {
namespace {

union Address {
  sockaddr any;
  sockaddr_in four;
  sockaddr_in6 six;
};

std::optional<Address> parse_address(const std::string& text, uint16_t port) {
  Address address{.six = {}};
  if (inet_pton(AF_INET, text.c_str(), &address.four.sin_addr) == 1) {
    address.four.sin_family = AF_INET;
  } else if (inet_pton(AF_INET6, text.c_str(), &address.six.sin6_addr) == 1) {
    address.six.sin6_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  address.four.sin_port = htons(port);  // where both families have it
  return address;
}

// A static program cannot load the modules with which this machine resolves names.
std::string ask_getent(std::string host) {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  const Descriptor answer(ends[0]);
  std::string program = "/usr/bin/getent";
  std::string database = "ahosts";
  std::array<char*, 4> arguments{program.data(), database.data(), host.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) {
    throw Failure(fmt::format("cannot run {} to look the name up: {}", program, error_text(error)));
  }
  std::string text;
  std::array<char, 1024> chunk;
  for (ssize_t size = 0; (size = read(answer.get(), chunk.data(), chunk.size())) > 0;) {
    text.append(chunk.data(), size);
  }
  waitpid(pid, nullptr, 0);
  return text;
}

std::vector<Address> resolve(const Endpoint& endpoint) {
  if (const auto address = parse_address(endpoint.host, endpoint.port)) return {*address};
  std::vector<Address> addresses;
  std::istringstream lines(ask_getent(endpoint.host));
  for (std::string line; std::getline(lines, line);) {
    const auto address = parse_address(line.substr(0, line.find(' ')), endpoint.port);
    if (address && line.find("STREAM") != std::string::npos) addresses.push_back(*address);
  }
  if (addresses.empty()) throw Failure("no host has that name");
  return addresses;
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

template <class Attempt>
Descriptor try_each(const Endpoint& endpoint, Attempt attempt) {
  int error = 0;
  for (const Address& address : resolve(endpoint)) {
    Descriptor opened(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (opened && attempt(opened, address)) return opened;
    error = errno;
  }
  throw Failure(error_text(error));
}

std::string name_of(const Descriptor& socket, int (*get)(int, sockaddr*, socklen_t*)) {
  Address address{.six = {}};
  socklen_t size = sizeof address;
  if (get(socket.get(), &address.any, &size) != 0) return "an unknown address";
  std::array<char, INET6_ADDRSTRLEN> text{};
  const uint16_t port = ntohs(address.four.sin_port);
  if (address.any.sa_family == AF_INET) {
    return fmt::format("{}:{}",
                       inet_ntop(AF_INET, &address.four.sin_addr, text.data(), text.size()), port);
  }
  return fmt::format("[{}]:{}",
                     inet_ntop(AF_INET6, &address.six.sin6_addr, text.data(), text.size()), port);
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const std::string_view port = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);
  const auto is_allowed = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' ||
           (has_brackets && letter == ':');
  };
  const auto number = parse_number<uint16_t>(port);
  if (host.empty() || host.front() == '-' || !std::ranges::all_of(host, is_allowed) || !number) {
    throw Failure(fmt::format(
        "must be HOST:PORT, such as node1:7400, 10.0.0.2:7400 or [::1]:7400, not '{}'", text));
  }
  return {std::string(host), *number};
}

void tune_connection(const Descriptor& socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, std::chrono::milliseconds(kSilence).count());
}

Descriptor connect_to(const Endpoint& endpoint) {
  return try_each(endpoint, [](const Descriptor& socket, const Address& address) {
    tune_connection(socket);
    return connect(socket.get(), &address.any, sizeof address) == 0;
  });
}

Descriptor listen_on(const Endpoint& endpoint) {
  return try_each(endpoint, [](const Descriptor& socket, const Address& address) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    return bind(socket.get(), &address.any, sizeof address) == 0 &&
           listen(socket.get(), SOMAXCONN) == 0;
  });
}

std::string own_name_of(const Descriptor& socket) { return name_of(socket, getsockname); }
std::string peer_name_of(const Descriptor& socket) { return name_of(socket, getpeername); }

}  // namespace mvee::remote
