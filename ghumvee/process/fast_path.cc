#include "ghumvee/process/fast_path.h"

#include "ghumvee/arch/trapped.h"
#include "ghumvee/image/rewriting.h"
#include "ghumvee/process/hidden_memory.h"
#include "ghumvee/process/parallel.h"
#include "ghumvee/process/trampoline_pages.h"
#include "ipmon/image.h"

namespace mvee {
namespace {

using replication::align_up;
using replication::kPageSize;

// Setting IP-MON up costs about as much as 16 traps, and rewriting a site as much as 3.
constexpr unsigned kHotSite = 16;
constexpr unsigned kWarmSite = 3;
constexpr unsigned kHotProcess = 96;
constexpr unsigned kGivenUp = UINT_MAX / 2;

std::optional<image::Detour> plan_site(Thread& thread, uint64_t site) {
  constexpr uint64_t kLongestSite = 3;
  constexpr uint64_t kVdsoFunction = 16;
  const loader::Runtime& runtime = thread.leader().runtime();
  std::span<const uint8_t> file = loader::stub_image();
  uint64_t offset = site - runtime.vdso();
  std::optional<image::FileRange> function{
      {replication::align_down(offset, kVdsoFunction), kVdsoFunction}};
  if (!runtime.vdso_sites().contains(site)) {
    const CodeMapping* mapping = thread.space().code_at(site);
    if (mapping == nullptr || mapping->was_writable) return std::nullopt;
    file = mapping->code->object->bytes();
    offset = site - mapping->range.start + mapping->file_offset;
    function = mapping->code->object->function_at(offset);
  }
  if (!function || offset + kLongestSite > file.size()) return std::nullopt;
  const uint64_t before = offset - function->offset;
  std::optional<image::Detour> detour =
      tsc_read_length(file.subspan(offset)) != 0
          ? image::plan_tsc_detour(file.subspan(function->offset, function->size), before)
          : image::plan_detour(file.subspan(function->offset, before + kSyscallLength), before);
  // A thread that runs in parallel may stand among the instructions that the jump would cover.
  if (!detour || (thread.space().is_parallel() && !detour->covered_site.empty()))
    return std::nullopt;
  // A breakpoint, a hook or the program itself may have changed the code.
  std::vector<uint8_t> present(detour->code.size());
  for (unsigned v = 0; v < thread.size(); ++v) {
    const uint64_t address = thread.run.translate(site, v) - present.size();
    if (!thread.task(v).memory().read(address, present.data(), present.size()) ||
        present != detour->code) {
      return std::nullopt;
    }
  }
  return detour;
}

uint32_t entry_for(const Settings& settings, image::SiteKind kind) {
  const ipmon::Header& header = ipmon::header();
  if (kind == image::SiteKind::Syscall) {
    return settings.share_gs ? header.enter_from_syscall_sharing_gs : header.enter_from_syscall;
  }
  return settings.share_gs ? header.enter_from_tsc_sharing_gs : header.enter_from_tsc;
}

bool rewrite(Thread& thread, uint64_t site, const image::Detour& detour) {
  TrampolinePage* page = find_trampoline_page(thread, site);
  if (page == nullptr) return false;
  const uint32_t entry = entry_for(thread.run.settings, detour.kind);
  RewrittenSite record{.jump = site - detour.code.size()};
  std::vector<image::Rewrite> rewrites;
  for (unsigned v = 0; v < thread.size(); ++v) {
    record.trampoline[v] = page->address[v] + page->used;
    auto built = build_rewrite(detour, thread.run.translate(site, v), record.trampoline[v],
                               thread.task(v).runtime().ipmon() + entry);
    if (!built || page->used + built->trampoline.size() > kPageSize) return false;
    record.trampoline_size = std::max(record.trampoline_size, built->trampoline.size());
    rewrites.push_back(std::move(*built));
  }
  freeze_siblings(thread);
  for (unsigned v = 0; v < thread.size(); ++v) {
    thread.task(v).patch(record.trampoline[v], rewrites[v].trampoline);
    thread.task(v).patch(thread.run.translate(record.jump, v), rewrites[v].jump);
  }
  page->used += align_up(record.trampoline_size, 16);
  record.original = detour.code;
  record.original.insert(record.original.end(), detour.covered_site.begin(),
                         detour.covered_site.end());
  record.original.resize(rewrites[0].jump.size());
  thread.space().sites[site] = std::move(record);
  return true;
}

}  // namespace

bool heat_up(Thread& thread, uint64_t site) {
  AddressSpace& space = thread.space();
  HiddenMemory& hidden = space.hidden;
  if (thread.process->borrows_space || rules_out_ipmon(space)) return false;
  if (watches_loader(thread) && space.interpreter.contains(site)) return false;
  if (thread.uses_ipmon() && (space.kernel_hands_over || space.sites.contains(site))) return false;
  const unsigned heat = ++hidden.heat[site];
  const bool is_hot_process = hidden.attached || ++hidden.total_heat >= kHotProcess;
  return heat >= (is_hot_process ? kWarmSite : kHotSite) && heat < kGivenUp;
}

void speed_up(Thread& thread, uint64_t site) {
  AddressSpace& space = thread.space();
  HiddenMemory& hidden = space.hidden;
  if (rules_out_ipmon(space)) return;
  const bool is_ready = space.kernel_hands_over || space.sites.contains(site);
  const std::optional<image::Detour> detour = is_ready ? std::nullopt : plan_site(thread, site);
  hidden.heat[site] = kGivenUp;
  if (!is_ready && !detour) return;
  if (!ensure_ipmon(thread)) return;
  if (is_ready || rewrite(thread, site, *detour)) hidden.heat[site] = 0;
}

void restore_sites(Thread& thread, Range range) {
  auto& sites = thread.space().sites;
  const auto last = sites.lower_bound(range.end);
  if (sites.lower_bound(range.start) != last) freeze_siblings(thread);
  for (auto site = sites.lower_bound(range.start); site != last; site = sites.erase(site)) {
    thread.patch(site->second.jump, site->second.original);
  }
}

void surrender_gs(Thread& thread) {
  if (thread.run.settings.share_gs) return;
  if (thread.space().is_parallel()) {
    throw Failure(thread.process->path + " sets gs, which the agents need; use --threads serial");
  }
  thread.space().owns_gs = true;
  if (thread.space().kernel_hands_over) return;
  restore_sites(thread, {0, replication::kUserSpaceEnd});
  for (const auto& task : thread.tasks) task->ipmon_block = 0;
}

}  // namespace mvee
