#include "ghumvee/cli/combinations.h"

#include <fmt/core.h>

#include "ghumvee/base/error.h"
#include "ghumvee/cli/program.h"
#include "ghumvee/policy/names.h"

namespace mvee {
namespace {

void settle_match_hashes(Options& options) {
  Settings& settings = options.settings;
  if (!settings.match_hashes ||
      (settings.variants == 2 && settings.layout == loader::Layout::Code)) {
    return;
  }
  const std::string need = "match-hashes needs two variants and --layout code";
  if (!options.applied_profile) throw Failure("--" + need);
  options.applied_profile->effect += "; " + need + ", so it has no effect";
  settings.match_hashes = false;
}

void settle_recovery(Options& options) {
  const RecoveryOptions& recovery = options.recovery;
  const auto refuse_if = [](bool is_given, const std::string& name, const char* actions) {
    if (is_given) throw Failure(name + " needs --on-divergence " + actions);
  };
  refuse_if(!recovery.restarts() && recovery.max_restarts, "--max-restarts", "restart or rollback");
  if (!recovery.rolls_back()) {
    refuse_if(recovery.checkpoint_at.has_value(), "--checkpoint-at", "rollback");
    refuse_if(recovery.checkpoint_every.has_value(), "--checkpoint-every", "rollback");
    refuse_if(recovery.restart_after.has_value(), "--restart-after", "rollback");
    return;
  }
  if (options.settings.demands_agents()) {
    throw Failure(
        "--on-divergence rollback needs threads to run one at a time; use --threads serial");
  }
  if (options.settings.share_gs) throw Failure("--on-divergence rollback rules out --share-gs");
  if (!options.settings.variant_programs.empty()) {
    throw Failure("--variant-exec rules out --on-divergence rollback; use restart");
  }
  options.settings.threads = ThreadMode::Serial;
}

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
    node.build = chosen.mapped();
  }
}

void settle_remote_options(Options& options) {
  Settings& settings = options.settings;
  const size_t count = options.remote.nodes.size();
  if (count == 0 && options.remote.key_file) throw Failure("--key-file needs --remote");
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

void settle_variant_options(Options& options) {
  Settings& settings = options.settings;
  const auto require_variant = [&](const std::string& option, unsigned variant) {
    if (variant < settings.variants) return;
    throw Failure(option + " names variant " + std::to_string(variant) +
                  ", but the variants are numbered from 0 to " +
                  std::to_string(settings.variants - 1));
  };
  for (const VariantVariable& variable : settings.variant_variables) {
    require_variant("--variant-env", variable.variant);
  }
  if (!settings.variant_programs.empty() && !options.debug.probes.empty()) {
    throw Failure(
        "--variant-exec rules out breakpoints and watches, which need the same code in "
        "every variant");
  }
  for (auto& [variant, path] : settings.variant_programs) {
    require_variant("--variant-exec", variant);
    const Command found = find_program({path});
    if (found.arguments.size() == 1) path = found.path;  // otherwise it is the shell
  }
}

}  // namespace

void settle_combinations(Options& options) {
  settle_match_hashes(options);
  settle_remote_options(options);  // it takes the remote builds, which allow rollback
  settle_recovery(options);
  settle_variant_options(options);
  if (options.settings.share_gs && options.settings.demands_agents()) {
    throw Failure("--share-gs needs --threads serial");
  }
}

}  // namespace mvee
