#include "ghumvee/image/debug_files.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "ghumvee/base/descriptor.h"

namespace mvee::image {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxSectionSize = uint64_t{1} << 30;
constexpr size_t kMaxBuildIdSize = 64;

// The object chose part of the path, so it may lead to a device or a pipe.
std::shared_ptr<const Object> open_regular(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return nullptr;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  return Object::open(file.get());
}

std::optional<DebugFile> open_with_id(const fs::path& path, Bytes id) {
  auto object = open_regular(path);
  if (!object || !std::ranges::equal(build_id_of(*object), id)) return std::nullopt;
  return DebugFile{std::move(object), path};
}

std::optional<DebugFile> find_by_id(Bytes id, const std::string& debug_root) {
  if (id.size() < 2 || id.size() > kMaxBuildIdSize) return std::nullopt;
  return open_with_id(fmt::format("{}/.build-id/{:02x}/{:02x}.debug", debug_root, id[0],
                                  fmt::join(id.subspan(1), "")),
                      id);
}

std::optional<DebugFile> find_by_link(const DebugFile& stripped, const std::string& debug_root) {
  const Section* link = stripped.object->layout().section(".gnu_debuglink");
  if (link == nullptr) return std::nullopt;
  ByteReader reader(link->bytes);
  const fs::path name = fs::path(reader.string()).filename();
  reader.align(4);
  const auto checksum = reader.read<uint32_t>();
  if (!reader.ok()) return std::nullopt;

  // Equal build ids spare reading the whole file for its checksum.
  const Bytes id = build_id_of(*stripped.object);
  const auto matches = [&](const Object& object) {
    if (!id.empty()) return std::ranges::equal(build_id_of(object), id);
    return crc32_z(0, object.bytes().data(), object.bytes().size()) == checksum;
  };
  const fs::path folder = fs::path(stripped.path).parent_path();
  for (const fs::path& place : {folder, folder / ".debug", debug_root / folder.relative_path()}) {
    if (place / name == stripped.path) continue;
    auto object = open_regular(place / name);
    if (object && matches(*object)) return DebugFile{std::move(object), place / name};
  }
  return std::nullopt;
}

}  // namespace

Bytes build_id_of(const Object& object) {
  const Section* section = object.layout().section(".note.gnu.build-id");
  if (section == nullptr) return {};
  ByteReader reader(section->bytes);
  const std::optional<Note> note = read_note(reader);
  return note && note->type == NT_GNU_BUILD_ID ? note->descriptor : Bytes{};
}

std::optional<DebugFile> find_separate_debug_file(const DebugFile& stripped,
                                                  const std::string& debug_root) {
  if (auto file = find_by_id(build_id_of(*stripped.object), debug_root)) return file;
  return find_by_link(stripped, debug_root);
}

std::optional<DebugFile> find_supplementary_file(const DebugFile& file,
                                                 const std::string& debug_root) {
  const Section* link = file.object->layout().section(".gnu_debugaltlink");
  if (link == nullptr) return std::nullopt;
  ByteReader reader(link->bytes);
  const fs::path path = fs::path(file.path).parent_path() / reader.string();
  const Bytes id = reader.rest();
  if (id.empty()) return std::nullopt;
  if (auto found = open_with_id(path, id)) return found;
  return find_by_id(id, debug_root);
}

DebugSection load_debug_section(const std::shared_ptr<const Object>& object,
                                std::string_view name) {
  const Section* section = object->layout().section(name);
  if (section == nullptr) return {};
  if (!section->compressed) return {section->name, section->bytes, object};

  ByteReader reader(section->bytes);
  const auto header = reader.read<Elf64_Chdr>();
  const Bytes packed = reader.rest();
  if (header.ch_type != ELFCOMPRESS_ZLIB || header.ch_size > kMaxSectionSize) return {};
  // Left untouched, so that a forged size costs no memory.
  const std::shared_ptr<uint8_t> storage(static_cast<uint8_t*>(std::malloc(header.ch_size)),
                                         std::free);
  uLongf size = header.ch_size;
  if (!storage || uncompress(storage.get(), &size, packed.data(), packed.size()) != Z_OK) return {};
  return {section->name, {storage.get(), size}, storage};
}

}  // namespace mvee::image
