#include "ghumvee/handlers/load_survey.h"

#include <elf.h>
#include <fmt/core.h>

#include "ghumvee/handlers/environments.h"

namespace mvee {
namespace {

KernelLayout sort_mappings(std::vector<Mapping> mappings, FileId executable) {
  KernelLayout layout;
  LoadedImage* image = &layout.executable;
  for (const Mapping& mapping : mappings) {
    if (mapping.range.start >= replication::kUserSpaceEnd) continue;
    if (mapping.name == "[stack]") layout.stack = mapping;
    if (mapping.name.starts_with('[') && mapping.name != "[heap]") {
      if (layout.obsolete.empty() || layout.obsolete.back().end != mapping.range.start) {
        layout.obsolete.push_back(mapping.range);
      }
      layout.obsolete.back().end = mapping.range.end;
      continue;
    }
    // Zero-filled memory belongs to the image before it.
    if (mapping.file.inode != 0) {
      image = mapping.file == executable ? &layout.executable : &layout.interpreter;
    }
    image->push_back(mapping);
  }
  layout.all = std::move(mappings);
  return layout;
}

bool is_same_image(const LoadedImage& a, const LoadedImage& b) {
  return std::ranges::equal(a, b, [](const Mapping& left, const Mapping& right) {
    return left.file == right.file && left.offset == right.offset &&
           left.range.size() == right.range.size();
  });
}

VariantStart read_start(const Thread& thread, unsigned variant, std::shared_ptr<const Code> code) {
  const Memory memory = thread.task(variant).memory();
  std::vector<Mapping> mappings = memory.mappings();
  const auto holding = [&](uint64_t address) {
    const auto found = std::ranges::find_if(
        mappings, [&](const Mapping& mapping) { return mapping.range.contains(address); });
    if (found == mappings.end()) fail_to_load(thread, "its entry point or its stack is not mapped");
    return *found;
  };
  const uint64_t pointer = thread.task(variant).registers.sp();
  std::vector<uint8_t> stack(holding(pointer).range.end - pointer);
  if (!memory.read(pointer, stack.data(), stack.size())) {
    fail_to_load(thread, "its memory cannot be read; is process_vm_readv forbidden here?");
  }
  std::optional<loader::StartInfo> info = loader::parse_stack(stack, pointer);
  if (!info) fail_to_load(thread, "its start-up stack has an unknown form");

  const FileId executable = holding(info->get(AT_ENTRY)).file;
  VariantStart start{std::move(code), sort_mappings(std::move(mappings), executable),
                     std::move(*info)};
  start.described_executable = extent(start.before.executable).start;
  start.described_interpreter = extent(start.before.interpreter).start;
  return start;
}

VariantStart read_build(const Thread& thread, unsigned variant, const VariantStart& leader) {
  const std::string link = fmt::format("/proc/{}/exe", thread.process->pids[variant]);
  auto code = thread.run.code.get(Descriptor(open(link.c_str(), O_RDONLY | O_CLOEXEC)));
  if (!code) fail_to_load(thread, fmt::format("variant {}'s build cannot be read", variant));
  VariantStart start = read_start(thread, variant, std::move(code));
  const loader::StartInfo own = std::exchange(start.info, leader.info);
  for (const uint64_t type : {AT_PHDR, AT_PHNUM, AT_ENTRY, AT_BASE})
    start.info.set(type, own.get(type));
  if (!is_same_image(leader.before.interpreter, start.before.interpreter)) {
    throw Failure(
        fmt::format("cannot run {} as variant {}: the builds must all be static, or all use "
                    "the same dynamic linker",
                    read_link(link), variant),
        kExitCannotExecute);
  }
  return start;
}

VariantStart read_follower(const Thread& thread, unsigned variant, const VariantStart& leader) {
  VariantStart start = leader;
  start.before = sort_mappings(thread.task(variant).memory().mappings(),
                               leader.before.executable.front().file);
  if (!is_same_image(leader.before.executable, start.before.executable) ||
      !is_same_image(leader.before.interpreter, start.before.interpreter)) {
    fail_to_load(thread, "it or its interpreter is not the same file in all variants");
  }
  return start;
}

void choose_environments(const Thread& thread, std::vector<VariantStart>& starts) {
  std::vector<Environment> passed = std::exchange(thread.process->environments, {});
  for (unsigned variant = 0; variant < thread.size(); ++variant) {
    Environment& own = starts[variant].info.environment;
    if (thread.process->is_first_program) {
      own = first_environment(thread.run.settings, variant, std::move(own));
    } else if (!passed.empty()) {
      own = std::move(passed[variant]);
    }
  }
}

}  // namespace

std::vector<VariantStart> survey_variants(const Thread& thread,
                                          const std::shared_ptr<const Code>& executable,
                                          bool has_builds) {
  std::vector<VariantStart> starts;
  starts.reserve(thread.size());
  starts.push_back(read_start(thread, 0, executable));
  for (unsigned variant = 1; variant < thread.size(); ++variant) {
    starts.push_back(has_builds ? read_build(thread, variant, starts[0])
                                : read_follower(thread, variant, starts[0]));
  }
  choose_environments(thread, starts);
  return starts;
}

void fail_to_load(const Thread& thread, const std::string& reason) {
  throw Failure(fmt::format("cannot load {}: {}", thread.process->path, reason));
}

}  // namespace mvee
