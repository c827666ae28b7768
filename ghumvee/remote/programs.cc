#include "ghumvee/remote/programs.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include "ghumvee/base/error.h"
#include "syscalls/abi/isa.h"

namespace mvee::remote {
namespace {

template <class T>
std::optional<T> read_at(const Descriptor& file, uint64_t offset) {
  T value;
  if (pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) != sizeof value)
    return {};
  return value;
}

struct InterpreterName {
  uint64_t file_offset = 0;
  uint64_t image_offset = 0;
  Bytes text;  // with its NUL
};

std::optional<InterpreterName> find_interpreter_name(const Descriptor& file) {
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  std::optional<InterpreterName> name;
  uint64_t lowest = UINT64_MAX;
  for (unsigned index = 0; header && index < header->e_phnum; ++index) {
    const auto segment = read_at<Elf64_Phdr>(file, header->e_phoff + index * sizeof(Elf64_Phdr));
    if (!segment) break;
    if (segment->p_type == PT_LOAD) lowest = std::min(lowest, segment->p_vaddr);
    if (segment->p_type != PT_INTERP || name || segment->p_filesz > PATH_MAX) continue;
    name = {segment->p_offset, segment->p_vaddr, Bytes(segment->p_filesz, 0)};
    const ssize_t size = pread(file.get(), name->text.data(), name->text.size(),
                               static_cast<off_t>(segment->p_offset));
    if (size != std::ssize(name->text)) return std::nullopt;
  }
  if (name) name->image_offset -= replication::align_down(lowest);
  return name;
}

}  // namespace

Program leaders_program(const Execution& execution, Store& store,
                        const std::function<void()>& wait) {
  Program program{store.obtain(execution.program, wait)};
  const std::optional<InterpreterName> name = find_interpreter_name(program.file);
  if (!name || !execution.interpreter || store.open_if_same(name->text, *execution.interpreter)) {
    return program;
  }
  program.interpreter = store.obtain(*execution.interpreter, wait);
  Bytes stand_in = fmt::format("/proc/{}/fd/{}", getpid(), program.interpreter.get());
  if (stand_in.size() >= name->text.size()) {
    throw Failure(fmt::format("cannot run {}: its dynamic linker {} is not the same file here",
                              execution.program.path, execution.interpreter->path));
  }
  stand_in.resize(name->text.size());
  program.file = store.amend(program.file, execution.program.path, name->file_offset, stand_in);
  program.name_offset = name->image_offset;
  program.original_name = name->text;
  return program;
}

Program own_program(const std::string& path) {
  Program program{Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))};
  if (!program.file) {
    throw Failure(fmt::format("cannot open its own build, {}: {}", path, error_text(errno)));
  }
  const auto header = read_at<Elf64_Ehdr>(program.file, 0);
  if (!header ||
      std::string_view(reinterpret_cast<const char*>(header->e_ident), SELFMAG) != ELFMAG ||
      header->e_machine != syscalls::abi::kNative.elf_machine) {
    throw Failure(
        fmt::format("its own build, {}, is no {} ELF program", path, syscalls::abi::kNative.name));
  }
  return program;
}

}  // namespace mvee::remote
