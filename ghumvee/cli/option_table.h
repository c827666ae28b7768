// Each option is described once, for the command line, the config file and --help alike.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ghumvee/cli/options.h"

namespace mvee {

struct OptionRow {
  enum class Type : uint8_t { Flag, Integer, Number, Text };

  const char* name;  // the long option without its dashes, and the key in a config file
  const char* short_name = nullptr;
  Type type;
  const char* placeholder = "";
  std::string help;
  // Throws a Failure that completes a sentence about the option: "must be ...". A flag's value
  // is "true" or "false".
  void (*store)(Options& options, std::string_view value);
  bool is_repeatable = false;           // each value adds to the others
  std::vector<std::string_view> words;  // its values, if it takes one of a few
};

// A value for an option. `origin` says where it was given, and begins the message if it is refused.
struct Choice {
  const OptionRow* row;
  std::string value;
  std::string origin;
};

std::span<const OptionRow> option_table();
std::vector<std::string_view> option_names();

void apply_choice(const Choice& choice, Options& options);

}  // namespace mvee
