#include "tests/e2e/harness/variants.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "ghumvee/base/error.h"

namespace mvee::test {
namespace {

// Empty if the process has gone.
std::string status_text(pid_t pid, const std::string& key) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key + ':')) return line.substr(key.size() + 1);
  }
  return "";
}

bool descends_from(pid_t pid, pid_t ancestor) {
  while (pid > 1 && pid != ancestor) pid = status_number(pid, "PPid");
  return pid == ancestor;
}

}  // namespace

long status_number(pid_t pid, const std::string& key) {
  return std::strtol(status_text(pid, key).c_str(), nullptr, 10);
}

std::vector<Mapping> mappings_of(pid_t pid) {
  std::ifstream maps("/proc/" + std::to_string(pid) + "/maps");
  std::vector<Mapping> mappings;
  for (Mapping mapping; std::getline(maps, mapping.line);) {
    char dash = 0;
    std::string access;
    std::istringstream(mapping.line) >> std::hex >> mapping.start >> dash >> mapping.end >> access;
    mapping.executable = access.at(2) == 'x';
    if (!mapping.line.ends_with("[vsyscall]")) mappings.push_back(mapping);
  }
  if (mappings.empty()) throw Failure("cannot read the maps of " + std::to_string(pid));
  return mappings;
}

uint64_t address_of(const std::string& path, pid_t pid) {
  for (const Mapping& mapping : mappings_of(pid)) {
    if (mapping.line.ends_with(path)) return mapping.start;
  }
  throw Failure(path + " is not mapped in " + std::to_string(pid));
}

Outcome run_with_image_address(const Scratch& scratch, const Invocation& invocation) {
  Process process(scratch, invocation);
  std::ostringstream address;
  address << std::hex << address_of(invocation.command[0], std::stoi(process.read_line())) << '\n';
  process.send(address.str());
  return process.finish();
}

std::vector<pid_t> variants_of(pid_t leader, pid_t monitor) {
  const std::string name = status_text(leader, "Name");
  std::vector<pid_t> variants;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = std::strtol(entry.path().filename().c_str(), nullptr, 10);
    if (pid > 0 && status_text(pid, "Name") == name && descends_from(pid, monitor)) {
      variants.push_back(pid);
    }
  }
  return variants;
}

}  // namespace mvee::test
