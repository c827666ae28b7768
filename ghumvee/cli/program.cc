#include "ghumvee/cli/program.h"

#include <fmt/core.h>

#include <cstdlib>
#include <optional>
#include <string_view>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/executable.h"

namespace mvee {
namespace {

constexpr const char* kShell = "/bin/sh";
constexpr const char* kDefaultPath = "/bin:/usr/bin";

std::vector<std::string> candidates_in_path(const std::string& name) {
  const char* const variable = std::getenv("PATH");
  std::string_view rest = variable ? variable : kDefaultPath;
  std::vector<std::string> candidates;
  while (true) {
    const std::string_view directory = rest.substr(0, rest.find(':'));
    // An empty entry stands for the current directory.
    candidates.push_back(directory.empty() ? name : fmt::format("{}/{}", directory, name));
    if (directory.size() == rest.size()) return candidates;
    rest.remove_prefix(directory.size() + 1);
  }
}

Failure refusal(const std::string& path, const Diagnosis& diagnosis) {
  const bool missing =
      diagnosis.verdict == Verdict::Missing || diagnosis.verdict == Verdict::MissingInterpreter;
  return Failure(fmt::format("cannot run {}: {}", printable(path), diagnosis.cause),
                 missing ? kExitNotFound : kExitCannotExecute);
}

Command command_for(const std::string& path, const Diagnosis& diagnosis,
                    std::vector<std::string> arguments) {
  if (diagnosis.verdict == Verdict::Runs) return {path, std::move(arguments)};
  if (diagnosis.verdict != Verdict::NeedsShell) throw refusal(path, diagnosis);
  arguments.front() = path;
  arguments.insert(arguments.begin(), kShell);
  return {kShell, std::move(arguments)};
}

}  // namespace

Command find_program(const std::vector<std::string>& command) {
  if (command.empty() || command.front().empty()) {
    throw Failure("cannot run the program: its name is empty", kExitNotFound);
  }
  const std::string& name = command.front();
  if (name.find('/') != std::string::npos) return command_for(name, diagnose(name), command);

  // A later directory may still have a working program of this name.
  std::optional<Failure> first_refusal;
  for (const std::string& path : candidates_in_path(name)) {
    const Diagnosis diagnosis = diagnose(path);
    switch (diagnosis.verdict) {
      case Verdict::Missing:
      case Verdict::Unreachable:
        break;
      case Verdict::MissingInterpreter:
      case Verdict::Denied:
        if (!first_refusal) first_refusal = refusal(path, diagnosis);
        break;
      default:
        return command_for(path, diagnosis, command);
    }
  }
  throw first_refusal.value_or(
      Failure(fmt::format("cannot run {}: not found in PATH", printable(name)), kExitNotFound));
}

}  // namespace mvee
