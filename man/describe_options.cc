// Copies its input, and fills in what the option table knows: @OPTIONS@ for the manual page, and
// @NAMES@ and @VALUES@ for the completion script.
#include <fmt/format.h>

#include <iostream>

#include "ghumvee/cli/option_table.h"

namespace mvee {
namespace {

std::string for_scdoc(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '*' || letter == '_' || letter == '\\') escaped += '\\';
    escaped += letter == '\n' ? ' ' : letter;
  }
  return escaped;
}

void print_paragraph(const OptionRow& row) {
  if (row.short_name != nullptr) fmt::print("*{}*, ", row.short_name);
  fmt::print("*--{}*", row.name);
  if (row.type != OptionRow::Type::Flag) fmt::print(" _{}_", for_scdoc(row.placeholder));
  fmt::print("\n\t{}.\n\n", for_scdoc(row.help));
}

void print_name(const OptionRow& row) { fmt::print("    --{}\n", row.name); }

void print_values(const OptionRow& row) {
  if (row.type == OptionRow::Type::Flag) return;
  fmt::print("    [--{}]='{}'\n", row.name, fmt::join(row.words, " "));
  if (row.short_name != nullptr) fmt::print("    [{}]=''\n", row.short_name);
}

}  // namespace
}  // namespace mvee

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    const auto print = line.ends_with("@OPTIONS@")  ? mvee::print_paragraph
                       : line.ends_with("@NAMES@")  ? mvee::print_name
                       : line.ends_with("@VALUES@") ? mvee::print_values
                                                    : nullptr;
    if (print == nullptr) {
      fmt::print("{}\n", line);
      continue;
    }
    for (const mvee::OptionRow& row : mvee::option_table()) print(row);
  }
  return std::fflush(stdout) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
