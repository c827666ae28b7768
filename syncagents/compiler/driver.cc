// mvee-cc and mvee-c++: run GCC with the plugin that orders atomics.
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr std::string_view kScopeOption = "-fmvee-order=";
constexpr std::string_view kFunctionOption = "-fmvee-order-in=";

int fail(const std::string& message) {
  (void)std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, message.c_str());
  return 1;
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
  std::vector<std::string> rest;
  for (int index = 1; index < count; ++index) {
    const std::string_view argument = given[index];
    if (argument.starts_with(kScopeOption)) {
      scope = argument.substr(kScopeOption.size());
    } else if (argument.starts_with(kFunctionOption)) {
      const std::string_view names = argument.substr(kFunctionOption.size());
      if (names.empty() || names.find_first_of(":( ") != std::string_view::npos) {
        return fail("-fmvee-order-in takes names of functions, without class or parameters, not '" +
                    std::string(names) + "'");
      }
      functions.append(",").append(names);
    } else {
      rest.emplace_back(argument);
    }
  }
  if (scope != "atomics" && scope != "volatile" && scope != "all") {
    return fail("-fmvee-order takes atomics, volatile or all, not '" + scope + "'");
  }

  std::vector<std::string> command = {MVEE_COMPILER, "-fplugin=" + plugin.string(),
                                      "-fplugin-arg-order-" + scope};
  if (!functions.empty()) command.push_back("-fplugin-arg-order-in=" + functions.substr(1));
  if (scope == "all" || !functions.empty()) {
    // Each would turn accesses to several words into one.
    command.insert(command.end(), {"-fno-tree-vectorize", "-fno-store-merging",
                                   "-fno-tree-loop-distribute-patterns"});
  }
  command.insert(command.end(), rest.begin(), rest.end());

  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(arguments[0], arguments.data());
  return fail("cannot run " + command[0] + ": " + std::strerror(errno));
}
