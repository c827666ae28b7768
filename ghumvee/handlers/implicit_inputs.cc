#include "ghumvee/handlers/implicit_inputs.h"

#include <fmt/core.h>

#include "ghumvee/image/named_functions.h"
#include "ghumvee/process/trampoline_pages.h"

namespace mvee {
namespace {

using image::Obstacle;

static_assert(image::kHookTrampolineSize <= kLargestTrampoline);

struct BuiltInHook {
  std::string_view function;
  image::Output output;
};

// docs/implicit-inputs.md says why each is needed, and what it stops checking.
constexpr BuiltInHook kBuiltInHooks[] = {
    {"EVP_RAND_generate", {.buffer = 2, .length = 3}},
    {"RAND_DRBG_generate", {.buffer = 2, .length = 3}},
    {"g_direct_hash", {}},
};

// Attaches hooks to the functions of one mapping.
class Attacher {
 public:
  Attacher(Thread& thread, const CodeMapping& mapping)
      : thread_(thread), mapping_(mapping), object_(*mapping.code->object) {}

  // False if the function is not in this mapping.
  bool hook(const image::Symbol& symbol, image::Output output) {
    const std::optional<uint64_t> address = mapping_.locate(symbol.address);
    if (!address) return false;
    const auto [earlier, is_first] = outputs_.emplace(*address, output);
    if (!is_first && earlier->second == output) return true;
    const std::optional<Obstacle> obstacle =
        is_first ? attach(symbol, *address, output) : Obstacle{"it has another hook"};
    if (obstacle) {
      failures_ += fmt::format("{} cannot be hooked, since {}; ", symbol.name, obstacle->reason);
    }
    return true;
  }

  // All at once, since a report keeps one gap of a kind for each object.
  void report_failures() const {
    if (failures_.empty()) return;
    thread_.report_gap("hook-not-attached", mapping_.path, failures_ + "the variants may diverge");
  }

 private:
  std::optional<Obstacle> attach(const image::Symbol& symbol, uint64_t address,
                                 image::Output output) {
    if (symbol.kind == image::SymbolKind::Resolver) return Obstacle{"it is an indirect function"};
    if (!thread_.space().builds.empty() && thread_.space().executable.contains(address)) {
      return Obstacle{"each variant has another build of it"};
    }
    const std::optional<PerVariant> trampolines = trampolines_for(address);
    if (!trampolines) return Obstacle{"there is no room for a trampoline near it"};
    image::FunctionCode function = code_of(object_, symbol);
    std::vector<image::Wrapping> wrappings;
    for (unsigned v = 0; v < thread_.size(); ++v) {
      function.address = thread_.run.translate(address, v);
      auto built = wrap_function(function, output, (*trampolines)[v],
                                 thread_.task(v).runtime().vdso() + STUB_HOOK);
      if (const auto* obstacle = std::get_if<Obstacle>(&built)) return *obstacle;
      wrappings.push_back(std::get<image::Wrapping>(std::move(built)));
    }
    const size_t size = wrappings[0].jump.size();
    if (!is_as_in_file(address, size)) return Obstacle{"its first instructions have been changed"};
    for (unsigned v = 0; v < thread_.size(); ++v) {
      thread_.task(v).patch((*trampolines)[v], wrappings[v].trampoline);
      thread_.task(v).patch(thread_.run.translate(address, v), wrappings[v].jump);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_as_in_file(uint64_t address, size_t size) const {
    const uint64_t offset = address - mapping_.range.start + mapping_.file_offset;
    std::vector<uint8_t> present(size);
    return mapping_.range.contains(address, size) &&
           thread_.leader().memory().read(address, present.data(), size) &&
           std::ranges::equal(present, image::slice(object_.bytes(), offset, size));
  }

  // A library that is loaded again and again at one place takes no more room each time.
  std::optional<PerVariant> trampolines_for(uint64_t address) {
    auto& known = thread_.space().hook_trampolines;
    if (const auto found = known.find(address); found != known.end()) return found->second;
    TrampolinePage* page = find_trampoline_page(thread_, address);
    if (page == nullptr) return std::nullopt;
    PerVariant& trampolines = known[address];
    for (unsigned v = 0; v < thread_.size(); ++v) trampolines[v] = page->address[v] + page->used;
    page->used += image::kHookTrampolineSize;
    return trampolines;
  }

  Thread& thread_;
  const CodeMapping& mapping_;
  const image::Object& object_;
  std::map<uint64_t, image::Output> outputs_;  // by address, since a function may have aliases
  std::string failures_;
};

}  // namespace

void attach_hooks(Thread& thread, const CodeMapping& mapping) {
  const image::Object& object = *mapping.code->object;
  Attacher attacher(thread, mapping);
  for (const BuiltInHook& hook : kBuiltInHooks) {
    for (const image::Symbol& symbol : exported_functions(object, hook.function)) {
      attacher.hook(symbol, hook.output);
    }
  }
  const std::string_view name = std::string_view(mapping.path).substr(mapping.path.rfind('/') + 1);
  const std::vector<DeclaredHook>& declared = thread.run.settings.hooks;
  for (size_t index = 0; index < declared.size(); ++index) {
    const DeclaredHook& hook = declared[index];
    if (!name.starts_with(hook.object)) continue;
    for (const image::Symbol& symbol : all_functions(object, hook.function)) {
      if (attacher.hook(symbol, {hook.buffer, hook.length})) thread.run.hook_matched[index] = true;
    }
  }
  attacher.report_failures();
}

void report_unmatched_hooks(const Run& run) {
  for (size_t index = 0; index < run.settings.hooks.size(); ++index) {
    if (run.hook_matched[index]) continue;
    const DeclaredHook& hook = run.settings.hooks[index];
    const std::string objects =
        hook.object.empty() ? "object" : fmt::format("object named {}*", hook.object);
    run.observer.gap({"hook-unmatched", hook.place,
                      fmt::format("no {} that was loaded defines {}, so this hook did nothing",
                                  objects, hook.function)},
                     true);
  }
}

}  // namespace mvee
