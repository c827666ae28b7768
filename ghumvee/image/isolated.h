// Runs a computation in a child process, where it can crash or loop without harming the monitor.
//
// libdwarf and the demanglers trust their input more than a monitor may. The child is a plain fork,
// reaped by the calling thread, so other threads must wait for their own children only.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mvee::image {

// What the child hands back. A ByteReader takes it apart.
class Answer {
 public:
  void add_number(uint64_t number);
  void add_string(std::string_view text);
  [[nodiscard]] const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  std::vector<uint8_t> bytes_;
};

// Gives nothing if the child did not finish within `cpu_limit`, or could not be started.
// Precondition: `compute` takes no lock that another thread may hold, other than malloc's.
std::optional<std::vector<uint8_t>> run_isolated(
    const std::function<void(Answer&)>& compute,
    std::chrono::milliseconds cpu_limit = std::chrono::seconds(10));

}  // namespace mvee::image
