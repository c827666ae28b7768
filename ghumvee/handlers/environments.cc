#include "ghumvee/handlers/environments.h"

#include <sys/syscall.h>

namespace mvee {
namespace {

// With its equals sign.
std::string name_of(const std::string& entry) { return entry.substr(0, entry.find('=') + 1); }

// Removes the entries of that name, and returns them.
Environment extract(Environment& environment, const std::string& name) {
  Environment found;
  const auto has_name = [&](const std::string& entry) { return entry.starts_with(name); };
  std::ranges::copy_if(environment, std::back_inserter(found), has_name);
  std::erase_if(environment, has_name);
  return found;
}

unsigned environment_argument(const Thread& thread) {
  return thread.arrivals[0].number == SYS_execve ? 2 : 3;
}

std::optional<Environment> read_environment(const Memory& memory, uint64_t vector) {
  // Both are beyond what the kernel accepts.
  constexpr size_t kLongestEntry = 256 << 10;
  constexpr size_t kLargest = 8 << 20;
  Environment environment;
  for (size_t total = 0; vector != 0; vector += sizeof(uint64_t)) {
    const std::optional<uint64_t> address = memory.get<uint64_t>(vector);
    if (address == 0U) break;
    const int64_t length = address ? memory.string_length(*address, kLongestEntry) : -1;
    total += length + sizeof(uint64_t);
    if (length < 0 || length == kLongestEntry || total > kLargest) return std::nullopt;
    std::string& entry = environment.emplace_back(length, '\0');
    if (!memory.read(*address, entry.data(), entry.size())) return std::nullopt;
  }
  return environment;
}

bool agrees_but_for_environment(const Thread& thread, unsigned variant) {
  const unsigned argument = environment_argument(thread);
  const bool has_flags = thread.arrivals[0].number == SYS_execveat;
  if (has_flags && static_cast<uint32_t>(thread.args(variant)[4] ^ thread.args()[4]) != 0) {
    return false;
  }
  const std::optional<Difference> difference = thread.difference_from(variant);
  return !difference || std::ranges::all_of(std::array{0U, variant}, [&](unsigned side) {
    const std::vector<Piece>& pieces = thread.arrivals[side].record.pieces();
    return difference->piece >= pieces.size() ||
           pieces[difference->piece].item.argument >= argument;
  });
}

bool are_equal(const std::vector<Environment>& environments) {
  return std::ranges::adjacent_find(environments, std::not_equal_to()) == environments.end();
}

}  // namespace

Environment first_environment(const Settings& settings, unsigned variant, Environment inherited) {
  for (const auto& [owner, entry] : settings.variant_variables) {
    if (owner != variant) continue;
    extract(inherited, name_of(entry));
    inherited.push_back(entry);
  }
  return inherited;
}

std::vector<Environment> passed_environments(const Thread& thread,
                                             const syscalls::Arguments& leaders_args) {
  if (thread.run.settings.variant_variables.empty()) return {};
  std::vector<Environment> environments;
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    const syscalls::Arguments args = variant == 0 ? leaders_args : thread.args(variant);
    std::optional<Environment> environment =
        read_environment(thread.task(variant).memory(), args[environment_argument(thread)]);
    if (!environment) return {};
    environments.push_back(std::move(*environment));
  }
  return environments;
}

bool passes_own_variables(const Thread& thread) {
  const uint64_t number = thread.arrivals[0].number;
  if (number != SYS_execve && number != SYS_execveat) return false;
  std::vector<Environment> passed =
      passed_environments(thread, thread.arrivals[0].record.arguments());
  if (passed.empty()) return false;
  Environment inherited;
  for (char** entry = environ; *entry != nullptr; ++entry) inherited.emplace_back(*entry);

  for (const VariantVariable& variable : thread.run.settings.variant_variables) {
    const std::string name = name_of(variable.entry);
    std::vector<Environment> present;
    std::vector<Environment> given;
    for (unsigned variant = 0; variant < thread.size(); ++variant) {
      Environment first = first_environment(thread.run.settings, variant, inherited);
      given.push_back(extract(first, name));
      present.push_back(extract(passed[variant], name));
    }
    if (present != given && !are_equal(present)) return false;
  }
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    if (!agrees_but_for_environment(thread, variant)) return false;
  }
  return are_equal(passed);
}

}  // namespace mvee
