// mvee-cc and mvee-c++: run GCC with the plugin that orders atomics and pads stack frames.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "replication/policy.h"

namespace {

using mvee::replication::kMaxVariants;
using Words = std::vector<std::string>;

constexpr std::string_view kScopeOption = "-fmvee-order=";
constexpr std::string_view kFunctionOption = "-fmvee-order-in=";
constexpr std::string_view kVariantOption = "-fmvee-variant=";
constexpr std::string_view kVariantsOption = "-fmvee-variants=";

int fail(const std::string& message) {
  (void)std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, message.c_str());
  return 1;
}

std::optional<unsigned> digit_within(const std::string& text, unsigned least, unsigned most) {
  const auto digit = static_cast<unsigned>(text[0] - '0');
  return text.size() == 1 && digit >= least && digit <= most ? std::optional(digit) : std::nullopt;
}

// The stack protector also puts arrays above the variables whose address is never taken.
Words padding_options(unsigned variant) {
  return {"-fplugin-arg-order-variant=" + std::to_string(variant), "-fstack-protector-strong",
          variant == 0 ? "-ftrivial-auto-var-init=zero" : "-ftrivial-auto-var-init=pattern"};
}

bool names_output(const std::string& word) { return word.starts_with("-o"); }

// Variant K's output gets the suffix .K, and so do those objects and archives that exist with it.
Words for_variant(Words words, unsigned variant) {
  const std::string suffix = "." + std::to_string(variant);
  bool is_output = false;
  for (std::string& word : words) {
    std::error_code error;
    const bool is_input = word.ends_with(".o") || word.ends_with(".a");
    const bool is_renamed = is_output || (word != "-o" && names_output(word))
                                ? !word.ends_with("/dev/null") && word != "-"
                                : is_input && std::filesystem::exists(word + suffix, error);
    is_output = word == "-o";
    if (is_renamed) word += suffix;
  }
  return words;
}

bool writes_no_file(const std::string& word) {
  return word == "-E" || word == "-M" || word == "-MM" || word == "-fsyntax-only" ||
         word == "--version" || word == "-dumpversion" || word == "-dumpmachine" ||
         word.starts_with("-print-");
}

// Becomes the compiler if this is the last command, and otherwise returns its status.
int compile(const std::vector<Words>& parts, bool is_last) {
  Words command;
  for (const Words& part : parts) command.insert(command.end(), part.begin(), part.end());
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (is_last) {
    execv(arguments[0], arguments.data());
  } else {
    errno = posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ);
  }
  int status = 0;
  if (errno != 0 || waitpid(child, &status, 0) != child) {
    return fail("cannot run " + command[0] + ": " + std::strerror(errno));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

}  // namespace

int main(int count, char** given) {
  std::error_code error;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  auto plugin = folder / MVEE_PLUGIN_BUILT;
  if (!exists(plugin, error)) plugin = (folder / MVEE_PLUGIN_INSTALLED).lexically_normal();
  if (!exists(plugin, error)) return fail("cannot find its plugin " + plugin.string());

  std::string scope = "volatile";
  std::string functions;
  std::optional<unsigned> variant;
  unsigned variants = 1;
  Words rest;
  for (int index = 1; index < count; ++index) {
    const std::string argument = given[index];
    if (argument.starts_with(kScopeOption)) {
      scope = argument.substr(kScopeOption.size());
    } else if (argument.starts_with(kFunctionOption)) {
      const std::string names = argument.substr(kFunctionOption.size());
      if (names.empty() || names.find_first_of(":( ") != std::string_view::npos) {
        return fail("-fmvee-order-in takes names of functions, without class or parameters, not '" +
                    std::string(names) + "'");
      }
      functions.append(",").append(names);
    } else if (argument.starts_with(kVariantOption)) {
      variant = digit_within(argument.substr(kVariantOption.size()), 0, kMaxVariants - 1);
      variants = 1;
      if (!variant) return fail("-fmvee-variant takes a number from 0 to 7: " + argument);
    } else if (argument.starts_with(kVariantsOption)) {
      variant = 0;
      variants = digit_within(argument.substr(kVariantsOption.size()), 1, kMaxVariants).value_or(0);
      if (variants == 0) return fail("-fmvee-variants takes a number from 1 to 8: " + argument);
    } else {
      rest.emplace_back(argument);
    }
  }
  if (scope != "atomics" && scope != "volatile" && scope != "all") {
    return fail("-fmvee-order takes atomics, volatile or all, not '" + scope + "'");
  }

  Words command = {MVEE_COMPILER, "-fplugin=" + plugin.string(), "-fplugin-arg-order-" + scope};
  if (!functions.empty()) command.push_back("-fplugin-arg-order-in=" + functions.substr(1));
  if (scope == "all" || !functions.empty()) {
    // Each would turn accesses to several words into one.
    command.insert(command.end(), {"-fno-tree-vectorize", "-fno-store-merging",
                                   "-fno-tree-loop-distribute-patterns"});
  }
  if (variants > 1 && std::ranges::none_of(rest, names_output)) {
    if (std::ranges::none_of(rest, writes_no_file)) {
      return fail("-fmvee-variants needs -o, after which it names the other variants' files");
    }
    variants = 1;
  }
  // Variant 0 comes last, so that a dependency file is its.
  while (--variants > 0) {
    const int status =
        compile({command, padding_options(variants), for_variant(rest, variants)}, false);
    if (status != 0) return status;
  }
  return compile({command, variant ? padding_options(*variant) : Words{}, rest}, true);
}
