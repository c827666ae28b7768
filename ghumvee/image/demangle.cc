#include "ghumvee/image/demangle.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "ghumvee/image/byte_reader.h"
#include "ghumvee/image/isolated.h"

// Otherwise libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace mvee::image {
namespace {

constexpr std::chrono::seconds kCpuLimit{1};

std::string demangle_one(const std::string& name, int options) {
  // Rust's legacy symbols are valid C++ symbols too, so Rust goes first.
  for (const auto demangler : {rust_demangle, cplus_demangle_v3}) {
    const std::unique_ptr<char, decltype(&std::free)> plain(demangler(name.c_str(), options),
                                                            std::free);
    if (plain) return plain.get();
  }
  return name;
}

}  // namespace

bool is_mangled(std::string_view name) { return name.starts_with("_Z") || name.starts_with("_R"); }

std::vector<std::string> demangle(std::vector<std::string> names, Parameters parameters) {
  if (std::ranges::none_of(names, is_mangled)) return names;
  const int options = DMGL_ANSI | (parameters == Parameters::Keep ? DMGL_PARAMS : 0);
  const auto answer = run_isolated(
      [&](Answer& plain) {
        for (const std::string& name : names) {
          plain.add_string(is_mangled(name) ? demangle_one(name, options) : name);
        }
      },
      kCpuLimit);
  if (!answer) return names;
  ByteReader reader(*answer);
  for (std::string& name : names) name = reader.string();
  return names;
}

}  // namespace mvee::image
