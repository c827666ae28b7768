// Each option is described once, for the command line, the config file and --help alike.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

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
};

std::span<const OptionRow> option_table();

// Whether `name` is an option that mvee's interface reserves, but that does not work yet.
bool is_planned_option(std::string_view name);

// Stores a value in `options`. `origin` says where it was given, and begins the message if the
// value is refused.
void apply_option(const OptionRow& row, std::string_view value, const std::string& origin,
                  Options& options);

}  // namespace mvee
