// Times what a start-up or a report waits for. Run it with `meson test --benchmark -v image`.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <stdexcept>

#include "ghumvee/image/hooks.h"
#include "tests/unit/image/crashed_program.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

bool report(const std::string& work, double limit_ms, const std::function<void()>& run) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    run();
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  fmt::print("{:<60} {:9.3f} ms, at most {}\n", work, median, limit_ms);
  return median <= limit_ms;
}

bool time_hook(const std::string& path, double limit_ms) {
  return report("open and hook " + path, limit_ms,
                [&] { implicit_input_patches(*open_object(path)); });
}

// The library is many copies of a C++ unit, followed by the one that crashes.
bool time_backtrace_in_large_library() {
  const ScratchFolder folder;
  output_of(fmt::format(
      "cd {} && c++ -O2 -g -fPIC -c {} -o unit.o && objcopy -w -L '*' -R .group unit.o filler.o &&"
      " c++ -shared -o liblarge.so $(yes filler.o | head -n 1500) unit.o &&"
      " objcopy --compress-debug-sections liblarge.so packed &&"
      " c++ -o app -L. -llarge -Wl,-rpath,$PWD",
      folder.path(), program("shapes.cc")));
  const std::string library = folder.path("liblarge.so");
  const auto megabytes = std::filesystem::file_size(library) / 1000000;

  bool within_limits = true;
  for (const char* form : {"", ", compressed"}) {
    const CrashedProgram crashed(folder.path("app"));
    const Frame top = crashed.backtrace().at(0);
    if (top.object != library || top.line == 0) throw std::runtime_error("wrong backtrace");
    within_limits &= report(fmt::format("backtrace in a library of {} MB{}", megabytes, form), 2000,
                            [&] { (void)crashed.backtrace(); });
    if (*form == '\0') std::filesystem::rename(folder.path("packed"), library);
  }
  return within_limits;
}

}  // namespace
}  // namespace mvee::image

int main() {
  using namespace mvee::image;
  std::string compiler = output_of("cc -print-prog-name=cc1");
  compiler.pop_back();
  const std::array results = {time_hook(kLibc, 0.2), time_hook(compiler, 3),
                              time_backtrace_in_large_library()};
  return std::ranges::count(results, false) == 0 ? 0 : 1;
}
