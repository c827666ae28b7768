// The monitor's own failures, as opposed to the program's.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace mvee {

// Exit statuses that belong to mvee itself.
inline constexpr int kExitDiverged = 122;
inline constexpr int kExitFailure = 125;
inline constexpr int kExitCannotExecute = 126;
inline constexpr int kExitNotFound = 127;

// Something mvee cannot do. The message names the cause and is shown after "mvee: ".
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, int exit_status = kExitFailure)
      : std::runtime_error(message), exit_status_(exit_status) {}
  [[nodiscard]] int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

inline std::string error_text(int error) { return std::generic_category().message(error); }

// Passes on the result of a library call, or throws if it is -1.
template <class T>
T check(T result, const char* action) {
  if (result == -1) throw Failure(std::string("cannot ") + action + ": " + error_text(errno));
  return result;
}

}  // namespace mvee
