#include "ghumvee/cli/profiles.h"

#include <fmt/format.h>

#include <algorithm>

#include "ghumvee/base/error.h"
#include "ghumvee/base/folders.h"

extern "C" const char mvee_firefox_profile_begin[], mvee_firefox_profile_end[];

namespace mvee {

std::vector<std::string> profile_folders() {
  std::vector<std::string> folders;
  if (const auto config = user_folder("XDG_CONFIG_HOME", ".config")) {
    folders.push_back(*config + "/profiles");
  }
  folders.emplace_back("/etc/mvee/profiles");
  return folders;
}

std::optional<Config> find_profile(const std::string& name) {
  for (const std::string& folder : profile_folders()) {
    const std::string path = fmt::format("{}/{}.toml", folder, name);
    if (access(path.c_str(), F_OK) == 0) return read_config_file(path);
  }
  if (name != "firefox" && name != "firefox-esr") return std::nullopt;
  return parse_config("built-in firefox.toml",
                      {mvee_firefox_profile_begin, mvee_firefox_profile_end});
}

void apply_profile(const Config& profile, const std::vector<Choice>& own, Options& options) {
  std::vector<std::string> effects;
  for (const Choice& choice : profile.choices) {
    if (choice.row->name == std::string_view("profile")) {
      throw Failure(choice.origin + " cannot be set by a profile");
    }
    if (!choice.row->is_repeatable && std::ranges::count(own, choice.row, &Choice::row) != 0) {
      continue;
    }
    apply_choice(choice, options);
    effects.push_back(fmt::format("{} = {}", choice.row->name, choice.value));
  }
  for (const DeclaredHook& hook : profile.hooks) {
    options.settings.hooks.push_back(hook);
    effects.push_back("a hook on " + hook.function);
  }
  if (effects.empty()) return;
  options.applied_profile = {profile.source, fmt::format("it sets {}", fmt::join(effects, ", "))};
}

}  // namespace mvee
