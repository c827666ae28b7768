#include "ghumvee/image/object.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <numeric>

#include "ghumvee/image/hooks.h"
#include "tests/unit/image/support.h"

namespace mvee::image {
namespace {

std::vector<uint8_t> copy_of(const Object& object) {
  return {object.bytes().begin(), object.bytes().end()};
}

// Returns how many of the functions that `named` lists are found, from both ends, in `object`.
size_t count_functions_found(const Object& object, const Object& named) {
  size_t found = 0;
  for (const Symbol& symbol : named.symbols().all()) {
    const auto offset = named.layout().file_offset_of(symbol.address);
    if (symbol.kind == SymbolKind::Data || symbol.size == 0 || !offset) continue;
    if (object.function_start(*offset) == offset &&
        object.function_start(*offset + symbol.size - 1) == offset) {
      ++found;
    }
  }
  return found;
}

TEST(Object, RefusesWhatIsNoX8664Elf) {
  const auto program_copy = copy_of(*open_object("/bin/true"));
  EXPECT_TRUE(Object::from_bytes(program_copy));
  for (const size_t field : {size_t{0}, size_t{EI_CLASS}, offsetof(Elf64_Ehdr, e_machine)}) {
    auto changed = program_copy;
    changed[field] = 1;
    EXPECT_FALSE(Object::from_bytes(changed)) << field;
  }
  const ScratchFolder folder;
  EXPECT_FALSE(open_object(folder.write("empty", {})));
  EXPECT_FALSE(open_object(folder.write("short", slice(program_copy, 0, 30))));
  EXPECT_FALSE(open_object(folder.path()));
  EXPECT_FALSE(Object::open(-1));
}

TEST(Object, FindsFunctionsWithoutSectionHeaders) {
  const auto libc = open_object(kLibc);
  auto bytes = copy_of(*libc);
  std::fill_n(&bytes[offsetof(Elf64_Ehdr, e_shnum)], 2, 0);
  EXPECT_GT(count_functions_found(*Object::from_bytes(bytes), *libc), 2500U);
  EXPECT_FALSE(libc->function_start(0));
  EXPECT_FALSE(libc->function_start(UINT64_MAX));
}

TEST(Object, FindsFunctionsWithoutTheSortedTable) {
  const auto object = open_object(program("temporary_names_static"));
  ASSERT_FALSE(object->layout().eh_frame_hdr);
  ASSERT_TRUE(object->symbols().all().empty());
  const uint64_t entry = ByteReader(object->bytes()).read<Elf64_Ehdr>().e_entry;
  const uint64_t offset = object->layout().file_offset_of(entry).value();
  EXPECT_EQ(object->function_start(offset + 10), offset);
}

TEST(Object, FindsFunctionsBySymbolsWithoutUnwindTables) {
  const auto object = open_object(program("temporary_names_no_tables"));
  const Symbol function = symbol_named(*object, "unused_name");
  ASSERT_FALSE(object->frames().find(function.address));
  const uint64_t offset = object->layout().file_offset_of(function.address).value();
  EXPECT_EQ(object->function_start(offset + function.size - 1), offset);
}

TEST(Object, FindsFunctionsOfAStrippedGoProgram) {
  if (!is_installed("go")) GTEST_SKIP() << "go is not installed";
  const ScratchFolder folder;
  const std::string_view source = "package main\nfunc main() {}\n";
  (void)folder.write("empty.go", std::vector<uint8_t>(source.begin(), source.end()));
  output_of("cd " + folder.path() + " && go build -o named empty.go && strip -o stripped named");
  const auto named = open_object(folder.path("named"));
  const auto stripped = open_object(folder.path("stripped"));
  ASSERT_TRUE(named && stripped);
  ASSERT_TRUE(stripped->symbols().all().empty());
  EXPECT_GT(count_functions_found(*stripped, *named), 500U);
}

TEST(Object, ReadsZerosFromAFileThatWasTruncated) {
  const auto read_after_truncation = [](bool protect) {
    (void)std::signal(SIGBUS, SIG_DFL);
    if (protect) survive_truncated_files();
    std::shared_ptr<const Object> object;
    {
      const ScratchFolder folder;
      const std::string path = folder.write("library", open_object("/bin/true")->bytes());
      object = open_object(path);
      std::filesystem::resize_file(path, 0);
    }
    _exit(std::accumulate(object->bytes().begin(), object->bytes().end(), 0) == 0 ? 0 : 1);
  };
  EXPECT_EXIT(read_after_truncation(false), testing::KilledBySignal(SIGBUS), "");
  EXPECT_EXIT(read_after_truncation(true), testing::ExitedWithCode(0), "");
}

TEST(Object, SurvivesDamage) {
  const auto intact = open_object(program("temporary_names_O2"));
  const auto header = ByteReader(intact->bytes()).read<Elf64_Ehdr>();
  std::vector<Bytes> parts = {intact->bytes().first(64), intact->bytes().first(800),
                              intact->bytes().subspan(header.e_shoff)};
  for (const char* name : {".eh_frame_hdr", ".eh_frame", ".symtab", ".strtab", ".text"}) {
    parts.push_back(intact->layout().section(name)->bytes);
  }
  const uint64_t text =
      intact->layout().file_offset_of(intact->layout().section(".text")->address).value();

  std::mt19937 random(3);
  size_t found = 0;
  for (size_t round = 0; round < 4000; ++round) {
    auto bytes = mutate(*intact, parts[round % parts.size()], random);
    if (round % 11 == 0) bytes.resize(random() % bytes.size());
    const auto object = Object::from_bytes(bytes);
    if (!object) continue;
    for (uint64_t offset = text; offset < text + 600; offset += 23) {
      const auto function = object->function_at(offset);
      if (!function) continue;
      ++found;
      ASSERT_LE(function->offset, offset);
      ASSERT_FALSE(slice(bytes, function->offset, function->size).empty());
    }
    for (const Patch& patch : implicit_input_patches(*object)) {
      ASSERT_LT(patch.file_offset, bytes.size());
    }
  }
  EXPECT_GT(found, 10000U);
}

}  // namespace
}  // namespace mvee::image
