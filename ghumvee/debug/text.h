// Words for what the monitor sees, and the one way in which they reach a terminal.
#pragma once

#include <csignal>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/base/descriptor.h"

namespace mvee {

using Lines = std::vector<std::string>;

// Keeps printable ASCII and well-formed UTF-8, and escapes what could steer a terminal.
std::string for_terminal(std::string_view text);
// As a C string literal.
std::string quoted(std::span<const uint8_t> bytes);
std::string joined(const Lines& parts, std::string_view separator);

std::string call_name(uint64_t number);
std::string signal_name(int number);
// With the address of a fault, or the sender.
std::string describe_signal(const siginfo_t& signal);
std::string describe_result(int64_t result);

// Makes the lines printable, and hands them to the kernel at once so that no others come between.
bool write_lines(int fd, const Lines& lines);
// To stderr, with "mvee: " before the first line.
void say(Lines lines);

// Creates or empties a file that only the user may read. `what` names it if that fails.
Descriptor create_private_file(const std::string& path, const std::string& what);
bool write_all(int fd, std::string_view bytes);

}  // namespace mvee
