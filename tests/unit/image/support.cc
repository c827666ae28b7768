#include "tests/unit/image/support.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "ghumvee/base/descriptor.h"

namespace mvee::image {

std::vector<uint8_t> hex(std::string_view digits) {
  std::string packed(digits);
  std::erase(packed, ' ');
  std::vector<uint8_t> bytes;
  for (size_t i = 0; i < packed.size(); i += 2) {
    bytes.push_back(static_cast<uint8_t>(std::stoul(packed.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

std::string program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "programs" / name;
}

std::shared_ptr<const Object> open_object(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return Object::open(file.get());
}

std::string output_of(const std::string& shell_command) {
  // NOLINTNEXTLINE(cert-env33-c): the tests write these commands themselves.
  const std::unique_ptr<FILE, decltype(&pclose)> pipe(popen(shell_command.c_str(), "r"), pclose);
  std::string output;
  std::array<char, 65536> block{};
  while (const size_t size = fread(block.data(), 1, block.size(), pipe.get())) {
    output.append(block.data(), size);
  }
  return output;
}

bool is_installed(const std::string& command) {
  return !output_of("command -v " + command).empty();
}

Symbol symbol_named(const Object& object, std::string_view name) {
  const auto symbols = object.symbols().all();
  const auto found = std::ranges::find(symbols, name, &Symbol::name);
  if (found == symbols.end()) throw std::runtime_error("no symbol " + std::string(name));
  return *found;
}

std::vector<uint8_t> mutate(const Object& object, Bytes part, std::mt19937& random) {
  std::vector<uint8_t> copy(object.bytes().begin(), object.bytes().end());
  const auto start = static_cast<size_t>(part.data() - object.bytes().data());
  for (size_t count = 1 + random() % 12; count > 0; --count) {
    const std::array<uint64_t, 4> values = {0, 0xff, 0x80, random()};
    copy[start + random() % part.size()] = static_cast<uint8_t>(values[random() % values.size()]);
  }
  return copy;
}

std::vector<ListedInstruction> list_instructions(const std::string& path) {
  std::istringstream lines(output_of("objdump -d -j .text --insn-width=15 " + path));
  std::vector<ListedInstruction> instructions;
  for (std::string line; std::getline(lines, line);) {
    const size_t bytes = line.find(":\t");
    const size_t text = line.rfind('\t');
    if (bytes == std::string::npos || text <= bytes + 1) continue;
    const size_t last_digit = line.find_last_not_of(' ', text - 1);
    instructions.push_back({.address = std::stoull(line, nullptr, 16),
                            .length = (last_digit - bytes + 1) / 3,
                            .text = line.substr(text + 1)});
  }
  return instructions;
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "mvee-image-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchFolder::write(const std::string& name, Bytes contents) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path(name), std::ios::binary) << as_text(contents);
  std::filesystem::permissions(path(name), std::filesystem::perms::owner_all);
  return path(name);
}

CodeArena::CodeArena()
    : start_(static_cast<uint8_t*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE | PROT_EXEC,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (start_ == MAP_FAILED) throw std::runtime_error("cannot map executable memory");
}

void CodeArena::put(size_t offset, Bytes code) const { std::ranges::copy(code, at(offset)); }

uint64_t CodeArena::call(uint64_t first, uint64_t second) const {
  return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t)>(start_)(first, second);
}

}  // namespace mvee::image
