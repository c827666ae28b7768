#include "ghumvee/image/symbolizer.h"

#include <fmt/format.h>

#include "ghumvee/image/demangle.h"

namespace mvee::image {
namespace {

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::string to_string(const Frame& frame) {
  if (frame.is_signal_frame) return "<signal handler called>";
  if (frame.object.empty()) return fmt::format("{:#x}", frame.address);
  std::string place = frame.line != 0
                          ? fmt::format("{}:{}", base_name(frame.file), frame.line)
                          : fmt::format("{}+{:#x}", base_name(frame.object), frame.offset);
  if (frame.function.empty()) return place;
  return fmt::format("{} ({})", frame.function, place);
}

std::vector<Frame> Symbolizer::backtrace(const FrameRegisters& registers, const AddressSpace& space,
                                         size_t depth) {
  const auto find_entry = [this](const ObjectAddress& place) {
    return debug_info(place.object, place.path).frame_entry(place.address);
  };
  return describe(unwind(registers, space, find_entry, depth), space);
}

std::vector<Frame> Symbolizer::frames_at(uint64_t address, const AddressSpace& space) {
  return describe({{.pc = address}}, space);
}

std::optional<Variable> Symbolizer::variable_at(uint64_t address, const AddressSpace& space) {
  const auto place = space.locate(address);
  if (!place) return std::nullopt;
  const auto symbol = debug_info(place->object, place->path).symbols().containing(place->address);
  if (!symbol || symbol->kind != SymbolKind::Data) return std::nullopt;
  return Variable{.name = demangle({std::string(symbol->name)}).front(),
                  .offset = place->address - symbol->address,
                  .object = place->path};
}

const DebugInfo& Symbolizer::debug_info(const std::shared_ptr<const Object>& object,
                                        const std::string& path) {
  const std::scoped_lock lock(mutex_);
  return infos_.try_emplace(object.get(), object, path, debug_root_).first->second;
}

std::vector<Frame> Symbolizer::describe(const std::vector<StackFrame>& stack,
                                        const AddressSpace& space) {
  std::vector<std::optional<ObjectAddress>> places;
  std::map<const DebugInfo*, std::vector<uint64_t>> questions;
  for (const StackFrame& frame : stack) {
    const auto& place = places.emplace_back(space.locate(frame.within_instruction()));
    if (place) questions[&debug_info(place->object, place->path)].push_back(place->address);
  }
  std::map<const Object*, DebugInfo::Positions> answers;
  for (const auto& [info, addresses] : questions) {
    answers[&info->object()] = info->positions_at(addresses);
  }

  std::vector<Frame> frames;
  for (size_t i = 0; i < stack.size(); ++i) {
    const StackFrame& frame = stack[i];
    const auto& place = places[i];
    if (!place) {
      frames.push_back({.address = frame.pc, .is_signal_frame = frame.is_signal_frame});
      continue;
    }
    const auto& positions = answers[place->object.get()].at(place->address);
    for (const SourcePosition& position : positions) {
      frames.push_back({.address = frame.pc,
                        .object = place->path,
                        .offset = place->address + (frame.pc - frame.within_instruction()),
                        .function = position.function,
                        .file = position.file,
                        .line = position.line,
                        .is_inlined = &position != &positions.back(),
                        .is_signal_frame = frame.is_signal_frame});
    }
  }
  return frames;
}

}  // namespace mvee::image
