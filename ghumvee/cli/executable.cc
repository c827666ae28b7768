#include "ghumvee/cli/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <optional>

#include "ghumvee/base/descriptor.h"
#include "ghumvee/base/error.h"
#include "syscalls/abi/isa.h"

namespace mvee {
namespace {

// The kernel's limits: how much of a "#!" line it reads, and how many scripts may be chained.
constexpr size_t kHeadSize = 256;
constexpr unsigned kMaxScripts = 5;

struct File {
  Descriptor descriptor;
  uint64_t size;

  [[nodiscard]] bool holds(uint64_t offset, uint64_t count) const {
    return offset <= size && count <= size - offset;
  }
  [[nodiscard]] std::string read(uint64_t offset, size_t count) const {
    std::string bytes(count, '\0');
    bytes.resize(std::max<ssize_t>(::pread(descriptor.get(), bytes.data(), count, offset), 0));
    return bytes;
  }
  template <class Header>
  [[nodiscard]] std::optional<Header> read_header(uint64_t offset) const {
    Header header;
    if (::pread(descriptor.get(), &header, sizeof header, offset) != sizeof header) return {};
    return header;
  }
};

// What a file is being examined as. The kernel loads an ELF interpreter without looking further.
struct Role {
  unsigned scripts_before = 0;
  bool elf_interpreter = false;
};

Diagnosis diagnose_as(const std::string& path, Role role);

Diagnosis unusable(std::string cause) { return {Verdict::Unusable, std::move(cause)}; }

Diagnosis truncated(const File& file) {
  return unusable(fmt::format("it is truncated: the ELF file ends after {} bytes", file.size));
}

Diagnosis diagnose_interpreter(const std::string& path, Role role) {
  Diagnosis diagnosis = diagnose_as(path, role);
  if (diagnosis.verdict == Verdict::Runs || diagnosis.verdict == Verdict::NeedsShell) {
    return diagnosis;
  }
  if (diagnosis.verdict == Verdict::Missing) diagnosis.verdict = Verdict::MissingInterpreter;
  if (diagnosis.verdict == Verdict::Unreachable) diagnosis.verdict = Verdict::Denied;
  diagnosis.cause = fmt::format("bad interpreter {}: {}", printable(path), diagnosis.cause);
  return diagnosis;
}

std::string machine_name(uint16_t machine) {
  switch (machine) {
    case EM_X86_64:
      return "x86-64";
    case EM_AARCH64:
      return "arm64";
    case EM_RISCV:
      return "RISC-V";
    case EM_PPC64:
      return "PowerPC";
    default:
      return fmt::format("ELF machine {}", machine);
  }
}

Diagnosis diagnose_segments(const File& file, const Elf64_Ehdr& header, Role role) {
  std::optional<std::string> interpreter;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = file.read_header<Elf64_Phdr>(header.e_phoff + index * sizeof(Elf64_Phdr));
    if (!segment) return truncated(file);
    if ((segment->p_type != PT_LOAD && segment->p_type != PT_INTERP) || segment->p_filesz == 0) {
      continue;
    }
    if (!file.holds(segment->p_offset, segment->p_filesz)) return truncated(file);
    if (segment->p_type == PT_INTERP && !interpreter) {
      interpreter = file.read(segment->p_offset, std::min<uint64_t>(segment->p_filesz, PATH_MAX));
    }
  }
  if (!interpreter || role.elf_interpreter) return {};
  return diagnose_interpreter(interpreter->substr(0, interpreter->find('\0')),
                              {.elf_interpreter = true});
}

Diagnosis diagnose_elf(const File& file, std::string_view head, Role role) {
  if (head.size() > EI_CLASS && head[EI_CLASS] == ELFCLASS32) {
    return unusable("it is a 32-bit program, and mvee runs only 64-bit ones");
  }
  const auto header = file.read_header<Elf64_Ehdr>(0);
  if (!header) return truncated(file);
  if (header->e_ident[EI_DATA] == ELFDATA2MSB) {
    return unusable("it is built for another architecture (a big-endian one)");
  }
  if (header->e_machine != syscalls::abi::kNative.elf_machine) {
    return unusable(
        fmt::format("it is built for another architecture ({})", machine_name(header->e_machine)));
  }
  if (header->e_type != ET_EXEC && header->e_type != ET_DYN) {
    return unusable("it is an object file or a core dump, not a program");
  }
  if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum == 0) {
    return unusable("its ELF header is damaged");
  }
  if (header->e_entry == 0) return unusable("it is a shared library without an entry point");
  return diagnose_segments(file, *header, role);
}

Diagnosis diagnose_script(std::string_view head, Role role) {
  if (role.scripts_before == kMaxScripts) return unusable("too many levels of interpreters");
  std::string_view line = head.substr(2, head.find_first_of(std::string_view("\n\0", 2)) - 2);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  const std::string_view interpreter = line.substr(0, line.find_first_of(" \t"));
  const bool cut_short = head.size() == kHeadSize && interpreter.end() == head.end();
  if (interpreter.empty() || cut_short) return {Verdict::NeedsShell};

  Diagnosis diagnosis =
      diagnose_interpreter(std::string(interpreter), {.scripts_before = role.scripts_before + 1});
  if (diagnosis.verdict == Verdict::MissingInterpreter && interpreter.ends_with('\r')) {
    diagnosis.cause += "; the script has Windows (CRLF) line endings";
  }
  return diagnosis;
}

Diagnosis diagnose_contents(const File& file, Role role) {
  const std::string head = file.read(0, kHeadSize);
  if (head.starts_with(ELFMAG)) return diagnose_elf(file, head, role);
  if (role.elf_interpreter) return unusable("it is not an ELF file");
  if (head.starts_with("#!")) return diagnose_script(head, role);
  if (!head.empty() && std::string_view(ELFMAG).starts_with(head)) return truncated(file);
  // As in the shells, only the first line counts: a script may carry an archive behind it.
  if (head.find('\0') < head.find('\n')) {
    return unusable("it is a binary file, but not a valid ELF program");
  }
  return {Verdict::NeedsShell};
}

Diagnosis lookup_failure(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return {Verdict::Missing, error_text(error)};
    case EACCES:
    case ESTALE:
    case ENODEV:
    case ETIMEDOUT:
      return {Verdict::Unreachable, error_text(error)};
    default:
      return unusable(error_text(error));
  }
}

Diagnosis execution_denied(const std::string& path) {
  struct statvfs mount {};
  if (::statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0) {
    return {Verdict::Denied, "Permission denied: its file system is mounted noexec"};
  }
  return {Verdict::Denied, "Permission denied: it is not executable"};
}

Diagnosis diagnose_as(const std::string& path, Role role) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return lookup_failure(errno);
  if (S_ISDIR(status.st_mode)) return {Verdict::Denied, "it is a directory"};
  if (!S_ISREG(status.st_mode)) return {Verdict::Denied, "it is not a regular file"};
  if (::faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) != 0) return execution_denied(path);

  // The kernel would start an unreadable binary, but then hide its memory from the monitor.
  const File file{Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)),
                  static_cast<uint64_t>(status.st_size)};
  if (!file.descriptor) return unusable("it is not readable: " + error_text(errno));
  return diagnose_contents(file, role);
}

}  // namespace

Diagnosis diagnose(const std::string& path) { return diagnose_as(path, {}); }

std::string printable(std::string_view text) {
  std::string shown;
  for (const unsigned char byte : text) {
    if (byte == '\r') {
      shown += "\\r";
    } else if (byte < ' ' || byte == 0x7f) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += static_cast<char>(byte);
    }
  }
  return shown;
}

}  // namespace mvee
