#include "ghumvee/cli/options.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string_view>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/combinations.h"
#include "ghumvee/cli/config_file.h"
#include "ghumvee/cli/option_table.h"
#include "ghumvee/cli/output_files.h"
#include "ghumvee/cli/profiles.h"
#include "ghumvee/cli/spelling.h"
#include "ghumvee/remote/endpoint.h"

namespace mvee {
namespace {

using Words = std::span<char* const>;

constexpr const char* kUsage = "mvee [options] [--] program [arguments...]";

class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return std::string("\nUsage: ") + kUsage +
           "\n       mvee doctor [--json]\n       mvee inspect PID\n"
           "       mvee study SUITE.toml --out DIR\n"
           "       mvee node --listen HOST:PORT --key-file FILE\n";
  }
};

std::string long_name(const OptionRow& row) { return std::string("--") + row.name; }

// An option given twice takes its last value, so that an alias can be overridden.
void declare_options(CLI::App& app) {
  app.formatter(std::make_shared<HelpFormatter>());
  app.footer(
      "The exit status is the program's, or 122 after a divergence or stall, 125 if mvee\n"
      "fails, 126 if the program cannot be executed and 127 if it is not found.");
  app.set_version_flag("--version", "mvee " MVEE_VERSION);
  for (const OptionRow& row : option_table()) {
    const std::string names =
        (row.short_name ? row.short_name + std::string(",") : "") + long_name(row);
    if (row.type == OptionRow::Type::Flag) {
      app.add_flag(names, row.help)->take_last();
    } else {
      app.add_option(names)->description(row.help)->type_name(row.placeholder)->take_last();
    }
  }
  app.add_option("-f,--config")
      ->description("TOML with the long option names as keys; flags win")
      ->type_name("FILE")
      ->take_last();
}

// Removes mvee's own words from the front of `words`. CLI11 never sees the rest, since it gives a
// meaning to words such as "++" and "[a,b]".
std::vector<std::string> take_own_words(const CLI::App& app, Words& words) {
  std::vector<std::string> own;
  const auto take = [&words] {
    std::string word = words.front();
    words = words.subspan(1);
    return word;
  };
  while (!words.empty() && words.front()[0] == '-' && words.front()[1] != '\0') {
    const std::string word = take();
    if (word == "--") break;
    const bool is_long = word.starts_with("--");
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    const CLI::Option* option = app.get_option_no_throw(name);
    if (option == nullptr) {
      std::vector<std::string_view> names = option_names();
      names.insert(names.end(), {"config", "help", "version"});
      throw Failure(
          "unknown option '" + word + "'" +
          suggestion(word.substr(0, word.find('=')), names, "--").value_or("; see mvee --help"));
    }
    own.push_back(word);
    if (option->get_items_expected_min() == 0) continue;
    if (word == name && !words.empty()) {
      own.push_back(take());
    } else if (word == name || word == name + '=') {
      throw Failure(name + " needs a value; see mvee --help");
    }
  }
  return own;
}

// False if --help or --version was asked for, and has been printed.
bool parse_own_words(CLI::App& app, std::vector<std::string> words) {
  std::reverse(words.begin(), words.end());  // CLI11 takes them from the back
  try {
    app.parse(words);
    return true;
  } catch (const CLI::CallForHelp&) {
    std::fputs(app.help().c_str(), stdout);
  } catch (const CLI::CallForVersion& version) {
    std::puts(version.what());
  } catch (const CLI::ParseError& error) {
    throw Failure(fmt::format("{}; see {} --help", error.what(), app.get_name()));
  }
  check(std::fflush(stdout), "write to standard output");
  return false;
}

void add_profile(const Config& own, Options& options) {
  if (options.profile == "none") return;
  const std::string& program = options.command.front();
  const std::string name = options.profile.value_or(program.substr(program.rfind('/') + 1));
  if (const std::optional<Config> profile = find_profile(name)) {
    apply_profile(*profile, own.choices, options);
  } else if (options.profile) {
    throw Failure("there is no profile '" + name + "': only firefox is built in, and " + name +
                  ".toml is not in " + fmt::to_string(fmt::join(profile_folders(), " or ")));
  }
}

// A flag that chooses another action also overrides the file's settings for the old one.
void drop_overridden_recovery(const CLI::App& app, RecoveryOptions& recovery) {
  if (app.count("--on-divergence") == 0) return;
  if (!recovery.restarts() && app.count("--max-restarts") == 0) recovery.max_restarts.reset();
  if (recovery.rolls_back()) return;
  if (app.count("--checkpoint-at") == 0) recovery.checkpoint_at.reset();
  if (app.count("--checkpoint-every") == 0) recovery.checkpoint_every.reset();
  if (app.count("--restart-after") == 0) recovery.restart_after.reset();
}

}  // namespace

std::optional<NodeOptions> parse_node_options(const std::vector<std::string>& words) {
  CLI::App app("Hosts followers for the mvee of another machine.", "mvee node");
  NodeOptions options;
  app.add_option("--listen", options.listen, "Where leaders reach it; port 0 takes a free one")
      ->type_name("HOST:PORT")
      ->required();
  app.add_option("--key-file", options.key_file, "The secret that it shares with them")
      ->type_name("FILE")
      ->required();
  if (!parse_own_words(app, words)) return std::nullopt;
  try {
    remote::Endpoint::parse(options.listen);
  } catch (const Failure& refusal) {
    throw Failure(std::string("--listen ") + refusal.what());
  }
  return options;
}

std::optional<Options> parse_options(int argc, char** argv) {
  Words words = Words(argv, argc).subspan(std::min(argc, 1));
  CLI::App app("Runs a program as several variants, and stops it when they disagree.", "mvee");
  declare_options(app);
  if (!parse_own_words(app, take_own_words(app, words))) return std::nullopt;

  Config own;
  if (const auto& paths = app.get_option("--config")->results(); !paths.empty()) {
    own = read_config_file(paths.back());
  }
  for (const OptionRow& row : option_table()) {
    for (const std::string& value : app.get_option(long_name(row))->results()) {
      own.choices.push_back({&row, value, long_name(row)});
    }
  }
  Options options;
  options.settings.hooks = own.hooks;
  for (const Choice& choice : own.choices) apply_choice(choice, options);
  if (words.empty()) throw Failure(std::string("no program to run; usage: ") + kUsage);
  options.command.assign(words.begin(), words.end());
  add_profile(own, options);
  drop_overridden_recovery(app, options.recovery);
  settle_combinations(options);
  refuse_overwriting(options, own.source);
  return options;
}

}  // namespace mvee
