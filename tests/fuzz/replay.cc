// Stands in for libFuzzer in the tests: gives a target each seed, and some seeded mutations of it.
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <vector>

#include "tests/fuzz/fuzz.h"

int main(int argc, char** argv) {
  constexpr int kMutations = 30;
  mvee::fuzz::require(argc == 2, "the only argument is a folder of seeds");
  int seeds = 0;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::puts(entry.path().c_str());
    (void)std::fflush(stdout);
    std::ifstream file(entry.path(), std::ios::binary);
    std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    std::mt19937 random(bytes.size());
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    for (int round = 0; round < kMutations && !bytes.empty(); ++round) {
      std::vector<uint8_t> changed = bytes;
      const size_t at = random() % bytes.size();
      changed[at] = random();
      if (round % 4 == 0) changed.resize(at);
      LLVMFuzzerTestOneInput(changed.data(), changed.size());
    }
    ++seeds;
  }
  mvee::fuzz::require(seeds > 0, "there are seeds");
}
