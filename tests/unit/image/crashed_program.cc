#include "tests/unit/image/crashed_program.h"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>

#include "tests/unit/image/support.h"

namespace mvee::image {

CrashedProgram::CrashedProgram(const std::string& path, const std::string& argument)
    : pid_(fork()) {
  if (pid_ == -1) throw std::runtime_error("cannot fork");
  if (pid_ == 0) {
    setpgid(0, 0);  // lets the parent wait for all of its threads, and for no other child
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execl(path.c_str(), path.c_str(), argument.c_str(), nullptr);
    _exit(127);
  }
  waitpid(pid_, nullptr, 0);
  ptrace(PTRACE_SETOPTIONS, pid_, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
  ptrace(PTRACE_CONT, pid_, 0, 0);

  user_regs_struct raw{};
  ptrace(PTRACE_GETREGS, run_to_crash(), 0, &raw);
  registers = frame_registers(raw);
  space.read = [pid = pid_](uint64_t address, std::span<uint8_t> buffer) {
    const iovec local{buffer.data(), buffer.size()};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's.
    const iovec remote{reinterpret_cast<void*>(address), buffer.size()};
    return process_vm_readv(pid, &local, 1, &remote, 1, 0) == std::ssize(buffer);
  };
  read_mappings();
}

CrashedProgram::~CrashedProgram() {
  kill(pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, __WALL) != -1) {
  }
}

pid_t CrashedProgram::run_to_crash() const {
  while (true) {
    int status = 0;
    const pid_t thread = waitpid(-pid_, &status, __WALL);
    if (thread == -1) throw std::runtime_error("the program ended without crashing");
    if (!WIFSTOPPED(status)) continue;
    const int number = WSTOPSIG(status);
    if (number == SIGSEGV || number == SIGABRT) return thread;
    ptrace(PTRACE_CONT, thread, 0, number == SIGTRAP || number == SIGSTOP ? 0 : number);
  }
}

void CrashedProgram::read_mappings() {
  std::map<std::string, std::shared_ptr<const Object>> objects;
  std::ifstream maps("/proc/" + std::to_string(pid_) + "/maps");
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    char dash = 0;
    std::string access;
    std::string unused;
    std::istringstream(line) >> std::hex >> mapping.start >> dash >> mapping.end >> access >>
        mapping.file_offset >> unused >> unused >> mapping.path;
    mapping.executable = access[2] == 'x';

    auto& object = objects[mapping.path];
    if (!object && mapping.path.starts_with('/')) object = open_object(mapping.path);
    if (mapping.path == "[vdso]") {
      std::vector<uint8_t> image(mapping.end - mapping.start);
      if (space.read(mapping.start, image)) object = Object::from_bytes(std::move(image));
    }
    if (object) mapping.object = [object] { return object; };
    space.mappings.push_back(std::move(mapping));
  }
}

}  // namespace mvee::image
