#include "ghumvee/cli/remote_options.h"

#include <fmt/core.h>

#include "ghumvee/base/error.h"
#include "ghumvee/policy/names.h"

namespace mvee {
namespace {

// A remote variant's build lies on its node, so the path is not looked at here.
void hand_builds_to_nodes(Options& options) {
  Settings& settings = options.settings;
  unsigned variant = settings.variants;
  for (RemoteOptions::Node& node : options.remote.nodes) {
    const auto chosen = settings.variant_programs.extract(--variant);
    if (!chosen) continue;
    if (!chosen.mapped().starts_with('/')) {
      throw Failure(fmt::format("--variant-exec for variant {} needs an absolute path on {}",
                                variant, node.address));
    }
    if (options.recovery.rolls_back()) {
      throw Failure("--variant-exec rules out --on-divergence rollback; use restart");
    }
    node.build = chosen.mapped();
  }
}

}  // namespace

void settle_remote_options(Options& options) {
  Settings& settings = options.settings;
  const size_t count = options.remote.nodes.size();
  if (count == 0) return;
  if (!options.remote.key_file) throw Failure("--remote needs --key-file");
  if (count >= settings.variants) {
    throw Failure(
        fmt::format("each --remote moves one follower, so {} of them need{} -N {} or more", count,
                    count == 1 ? "s" : "", count + 1));
  }
  settings.remote_variants = count;
  hand_builds_to_nodes(options);

  const auto refuse_if = [&](bool is_chosen, const std::string& what) {
    if (!is_chosen) return;
    const auto& profile = options.applied_profile;
    throw Failure(fmt::format("--remote rules out {}{}", what,
                              profile ? ", which may come from " + profile->source : ""));
  };
  refuse_if(settings.layout == loader::Layout::Scattered, "--layout scattered");
  refuse_if(settings.demands_agents(), fmt::format("--threads {}", name(settings.threads)));
  refuse_if(settings.share_gs, "--share-gs");
  refuse_if(settings.scrub_messages, "--scrub-messages");
  refuse_if(settings.match_hashes, "--match-hashes");
  refuse_if(!settings.variant_variables.empty(), "--variant-env");
  refuse_if(
      settings.variant_programs.lower_bound(settings.variants) != settings.variant_programs.begin(),
      "--variant-exec for a variant on this host");
  refuse_if(options.debug.detach, "--on-divergence detach");
  refuse_if(options.recovery.checkpoint_at.has_value(), "--checkpoint-at");
  settings.threads = ThreadMode::Serial;
}

}  // namespace mvee
