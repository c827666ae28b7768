#include "ghumvee/debug/text.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <bit>
#include <cstring>

#include "ghumvee/base/error.h"
#include "replication/log.h"
#include "replication/results.h"
#include "syscalls/abi/names.h"

namespace mvee {
namespace {

// The length of the harmless character that `text` begins with, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Below 0xa0 lie the C1 controls, and the other bounds rule out overlong forms.
  constexpr uint32_t kLowest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool turns_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= kLowest[length] && code <= 0x10ffff && !turns_text ? length : 0;
}

}  // namespace

std::string for_terminal(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string quoted(std::span<const uint8_t> bytes) {
  constexpr std::string_view kSpecial("\"\\\n\r\t\0", 6);
  constexpr std::string_view kLetters = "\"\\nrt0";
  std::string text = "\"";
  for (const uint8_t byte : bytes) {
    if (const size_t index = kSpecial.find(static_cast<char>(byte)); index != kSpecial.npos) {
      text += {'\\', kLetters[index]};
    } else if (byte >= 0x20 && byte < 0x7f) {
      text += static_cast<char>(byte);
    } else {
      text += fmt::format("\\x{:02x}", byte);
    }
  }
  return text + '"';
}

std::string joined(const Lines& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string call_name(uint64_t number) {
  if (number == replication::kReadTsc) return "rdtsc";
  const char* name = syscalls::call_name(number);
  return name != nullptr ? name : fmt::format("syscall_{}", number);
}

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

std::string describe_signal(const siginfo_t& signal) {
  const int number = signal.si_signo;
  const bool has_sender = signal.si_code == SI_USER || signal.si_code == SI_TKILL ||
                          signal.si_code == SI_QUEUE || number == SIGCHLD;
  if (has_sender) return fmt::format("{} from {}", signal_name(number), signal.si_pid);
  const bool is_fault =
      number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
  if (!is_fault || signal.si_code <= 0 || signal.si_code == SI_KERNEL) return signal_name(number);
  return fmt::format("{} at {:#x}", signal_name(number),
                     reinterpret_cast<uint64_t>(signal.si_addr));
}

std::string describe_result(int64_t result) {
  if (replication::is_restart(result)) return "? (interrupted by a signal)";
  if (replication::is_error(result)) {
    const char* name = strerrorname_np(static_cast<int>(-result));
    return name != nullptr ? fmt::format("-1 {}", name) : fmt::format("-1 (errno {})", -result);
  }
  return result > INT32_MAX ? fmt::format("{:#x}", result) : std::to_string(result);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool write_lines(int fd, const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += for_terminal(line) + '\n';
  return write_all(fd, text);
}

void say(Lines lines) {
  lines.front().insert(0, "mvee: ");
  write_lines(STDERR_FILENO, lines);
}

Descriptor create_private_file(const std::string& path, const std::string& what) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 ||
      (S_ISREG(status.st_mode) && fchmod(file.get(), 0600) != 0)) {
    throw Failure(fmt::format("cannot write the {} {}: {}", what, path, error_text(errno)));
  }
  return file;
}

}  // namespace mvee
