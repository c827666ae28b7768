#include "ghumvee/cli/option_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "ghumvee/base/error.h"
#include "ghumvee/base/parse_number.h"
#include "ghumvee/cli/spelling.h"
#include "ghumvee/policy/names.h"
#include "ghumvee/remote/endpoint.h"

namespace mvee {
namespace {

// Keeps a deadline within what the clocks' nanosecond counts can hold.
constexpr double kLongestTimeoutSeconds = 1e9;

constexpr auto kActionNames = std::to_array<Named<OnDivergence>>({
    {"kill", OnDivergence::Kill},
    {"restart", OnDivergence::Restart},
    {"rollback", OnDivergence::Rollback},
    {"detach", OnDivergence::Detach},
});

constexpr auto kSharedMemoryNames = std::to_array<Named<bool>>({{"shadow", false}, {"deny", true}});

std::string list_of(const auto& names) {
  std::string list;
  for (const auto& named : names) {
    if (!list.empty()) list += &named == &names.back() ? " or " : ", ";
    list += named.name;
  }
  return list;
}

std::vector<std::string_view> words_of(const auto& names) {
  std::vector<std::string_view> words;
  words.reserve(names.size());
  for (const auto& named : names) words.push_back(named.name);
  return words;
}

auto choose(const auto& names, std::string_view word) {
  for (const auto& named : names) {
    if (named.name == word) return named.value;
  }
  throw Failure(fmt::format("must be {}, not '{}'{}", list_of(names), word,
                            suggestion(word, words_of(names)).value_or("")));
}

std::string describe_choice(std::string_view meaning, const auto& names) {
  return fmt::format("{} (default: {}):\n{}", meaning, names.front().name, list_of(names));
}

void store_variants(Options& options, std::string_view value) {
  const auto count = parse_number<unsigned>(value);
  if (!count || *count < 1 || *count > replication::kMaxVariants) {
    throw Failure(fmt::format("must be a whole number from 1 to {}, not '{}'",
                              replication::kMaxVariants, value));
  }
  options.settings.variants = *count;
}

template <auto kMember, const auto& kNames>
void store_named(Options& options, std::string_view value) {
  options.settings.*kMember = choose(kNames, value);
}

template <bool Settings::*kMember>
void store_flag(Options& options, std::string_view value) {
  if (value != "true" && value != "false") {
    throw Failure(fmt::format("must be true or false, not '{}'", value));
  }
  options.settings.*kMember = value == "true";
}

double parse_chance(std::string_view value) {
  const auto chance = parse_number<double>(value);
  if (!chance || !(*chance >= 0 && *chance <= 1)) {
    throw Failure(fmt::format("must be a chance from 0 to 1, not '{}'", value));
  }
  return *chance;
}

void store_relax_temporal(Options& options, std::string_view value) {
  options.settings.relax_temporal = parse_chance(value);
}

void store_stall_timeout(Options& options, std::string_view value) {
  const auto seconds = parse_number<double>(value);
  if (!seconds || !(*seconds > 0 && *seconds <= kLongestTimeoutSeconds)) {
    throw Failure(fmt::format("must be a number of seconds above 0 and up to {:.0f}, not '{}'",
                              kLongestTimeoutSeconds, value));
  }
  options.settings.stall_timeout = std::chrono::duration<double>(*seconds);
}

std::string required(std::string_view value, const char* what) {
  if (value.empty() || value.find('\0') != std::string_view::npos) {
    throw Failure(fmt::format("must be {}", what));
  }
  return std::string(value);
}

// Splits K=REST.
std::pair<unsigned, std::string> for_variant(std::string_view value, const char* form) {
  const size_t sign = value.find('=');
  const auto variant = parse_number<unsigned>(value.substr(0, sign));
  if (sign == std::string_view::npos || !variant) {
    throw Failure(fmt::format("must be {}, where K is a variant's number, not '{}'", form, value));
  }
  return {*variant, required(value.substr(sign + 1), form)};
}

void store_variant_exec(Options& options, std::string_view value) {
  const auto [variant, path] = for_variant(value, "K=PATH");
  options.settings.variant_programs[variant] = path;
}

void store_variant_env(Options& options, std::string_view value) {
  const auto [variant, entry] = for_variant(value, "K=NAME=VALUE");
  const size_t sign = entry.find('=');
  if (sign == 0 || sign == std::string::npos) {
    throw Failure(fmt::format("must be K=NAME=VALUE, not '{}'", value));
  }
  std::erase_if(
      options.settings.variant_variables,
      [owner = variant, name = entry.substr(0, sign + 1)](const VariantVariable& earlier) {
        return earlier.variant == owner && earlier.entry.starts_with(name);
      });
  options.settings.variant_variables.push_back({variant, entry});
}

void store_report(Options& options, std::string_view value) {
  options.report = required(value, "the name of a file");
}

void store_profile(Options& options, std::string_view value) {
  if (value.find('/') != std::string_view::npos) throw Failure("must be a name; -f takes a file");
  options.profile = required(value, "the name of a profile, or none");
}

void store_log(Options& options, std::string_view value) {
  options.debug.log = required(value, "the name of a file");
}

template <Probe::Kind kKind>
void store_probe(Options& options, std::string_view value) {
  options.debug.probes.push_back({kKind, required(value, "a symbol, file:line or object+offset")});
}

void store_tolerate(Options& options, std::string_view value) {
  options.debug.tolerated.push_back(required(value, "a descriptor's number or a path"));
}

void store_on_divergence(Options& options, std::string_view value) {
  options.recovery.action = choose(kActionNames, value);
  options.debug.detach = options.recovery.action == OnDivergence::Detach;
}

void store_checkpoint_at(Options& options, std::string_view value) {
  options.recovery.checkpoint_at = required(value, "a symbol, file:line or object+offset");
}

template <std::optional<uint32_t> RecoveryOptions::*kMember>
void store_recovery_count(Options& options, std::string_view value) {
  const auto count = parse_number<uint32_t>(value);
  if (!count || *count == 0) {
    throw Failure(fmt::format("must be a whole number from 1 to {}, not '{}'", UINT32_MAX, value));
  }
  options.recovery.*kMember = count;
}

void store_inject_divergence(Options& options, std::string_view value) {
  options.recovery.injection_chance = parse_chance(value);
}

void store_remote(Options& options, std::string_view value) {
  if (remote::Endpoint::parse(value).port == 0) throw Failure("must have a port above 0");
  options.remote.nodes.push_back({std::string(value)});
}

void store_key_file(Options& options, std::string_view value) {
  options.remote.key_file = required(value, "the name of a file");
}

}  // namespace

std::span<const OptionRow> option_table() {
  using enum OptionRow::Type;
  static const auto kRows = std::to_array<OptionRow>({
      {.name = "variants",
       .short_name = "-N",
       .type = Integer,
       .placeholder = "COUNT",
       .help = "How many variants to run, 1 to 8 (default: 2)",
       .store = store_variants},
      {.name = "layout",
       .type = Text,
       .placeholder = "LAYOUT",
       .help = describe_choice("How address spaces differ", kLayoutNames),
       .store = store_named<&Settings::layout, kLayoutNames>,
       .words = words_of(kLayoutNames)},
      {.name = "variant-exec",
       .type = Text,
       .placeholder = "K=PATH",
       .help = "Variant K runs another build of the program; repeatable",
       .store = store_variant_exec,
       .is_repeatable = true},
      {.name = "variant-env",
       .type = Text,
       .placeholder = "K=NAME=VALUE",
       .help = "Variant K gets this variable; repeatable",
       .store = store_variant_env,
       .is_repeatable = true},
      {.name = "ipmon",
       .type = Text,
       .placeholder = "LEVEL",
       .help = describe_choice("Which calls may be checked in-process", kLevelNames),
       .store = store_named<&Settings::ipmon, kLevelNames>,
       .words = words_of(kLevelNames)},
      {.name = "policy",
       .type = Text,
       .placeholder = "POLICY",
       .help = describe_choice("Which calls wait for every variant", kPolicyNames),
       .store = store_named<&Settings::policy, kPolicyNames>,
       .words = words_of(kPolicyNames)},
      {.name = "threads",
       .type = Text,
       .placeholder = "MODE",
       .help = describe_choice("How thread order is replicated", kThreadModeNames),
       .store = store_named<&Settings::threads, kThreadModeNames>,
       .words = words_of(kThreadModeNames)},
      {.name = "relax-temporal",
       .type = Number,
       .placeholder = "CHANCE",
       .help =
           "Chance that a sequence of calls approved again and again\nis left to IP-MON although "
           "--ipmon excludes it (default: 0)",
       .store = store_relax_temporal},
      {.name = "shared-memory",
       .type = Text,
       .placeholder = "MODE",
       .help = "Writable shared mappings (default: shadow):\nshadow, or deny those that can be "
               "seen from outside",
       .store = store_named<&Settings::deny_shared_memory, kSharedMemoryNames>,
       .words = words_of(kSharedMemoryNames)},
      {.name = "scrub-messages",
       .type = Flag,
       .help = "Let monitored processes send each other messages that hold\naddresses, with zero "
               "for the byte that differs",
       .store = store_flag<&Settings::scrub_messages>},
      {.name = "share-gs",
       .type = Flag,
       .help = "Keep IP-MON for a program that uses gs, and hide it less well",
       .store = store_flag<&Settings::share_gs>},
      {.name = "match-hashes",
       .type = Flag,
       .help = "With two variants and --layout code, choose addresses\nthat Mozilla's pointer hash "
               "cannot tell apart",
       .store = store_flag<&Settings::match_hashes>},
      {.name = "profile",
       .type = Text,
       .placeholder = "NAME",
       .help = "The application profile (default: the program's name), or none",
       .store = store_profile},
      {.name = "daemon",
       .type = Flag,
       .help = "Return when the first process exits; monitor the rest",
       .store = store_flag<&Settings::daemon>},
      {.name = "require-pie",
       .type = Flag,
       .help = "Refuse an executable that cannot be moved",
       .store = store_flag<&Settings::require_pie>},
      {.name = "stall-timeout",
       .type = Number,
       .placeholder = "SECONDS",
       .help = "End variants that keep the others waiting this long",
       .store = store_stall_timeout},
      {.name = "report",
       .type = Text,
       .placeholder = "FILE",
       .help = "Write a JSON report on every way out",
       .store = store_report},
      {.name = "log",
       .type = Text,
       .placeholder = "FILE",
       .help = "Log every call and signal; as JSON Lines if FILE ends in .jsonl",
       .store = store_log},
      {.name = "break",
       .type = Text,
       .placeholder = "LOC",
       .help = "Log a backtrace at a symbol, file:line or object+offset, and go on; repeatable",
       .store = store_probe<Probe::Kind::Break>,
       .is_repeatable = true},
      {.name = "hardware-break",
       .type = Text,
       .placeholder = "LOC",
       .help = "The same with a debug register, which leaves the code as it is",
       .store = store_probe<Probe::Kind::HardwareBreak>,
       .is_repeatable = true},
      {.name = "watch",
       .type = Text,
       .placeholder = "LOC",
       .help = "Log a backtrace at each write to a variable; repeatable",
       .store = store_probe<Probe::Kind::Watch>,
       .is_repeatable = true},
      {.name = "tolerate",
       .type = Text,
       .placeholder = "FD|PATH",
       .help = "Write the leader's bytes there without comparing them; repeatable",
       .store = store_tolerate,
       .is_repeatable = true},
      {.name = "on-divergence",
       .type = Text,
       .placeholder = "ACTION",
       .help = describe_choice("What follows a divergence", kActionNames) + " (stopped, for gdb)",
       .store = store_on_divergence,
       .words = words_of(kActionNames)},
      {.name = "checkpoint-at",
       .type = Text,
       .placeholder = "LOC",
       .help = "Where a rollback returns to (default: the wait for the\nnext connection or event)",
       .store = store_checkpoint_at},
      {.name = "checkpoint-every",
       .type = Integer,
       .placeholder = "N",
       .help = "Take a checkpoint at every Nth pass (default: 1)",
       .store = store_recovery_count<&RecoveryOptions::checkpoint_every>},
      {.name = "restart-after",
       .type = Integer,
       .placeholder = "N",
       .help = "After N rollbacks, restart instead, for a new layout",
       .store = store_recovery_count<&RecoveryOptions::restart_after>},
      {.name = "max-restarts",
       .type = Integer,
       .placeholder = "N",
       .help = "Give up after N restarts in a row (default: 10)",
       .store = store_recovery_count<&RecoveryOptions::max_restarts>},
      {.name = "inject-divergence",
       .type = Number,
       .placeholder = "CHANCE",
       .help = "For studies: treat that share of calls as divergent",
       .store = store_inject_divergence},
      {.name = "remote",
       .type = Text,
       .placeholder = "HOST:PORT",
       .help = "Move one follower, from the last, to that mvee node; repeatable",
       .store = store_remote,
       .is_repeatable = true},
      {.name = "key-file",
       .type = Text,
       .placeholder = "FILE",
       .help = "The secret that this mvee and its nodes share",
       .store = store_key_file},
  });
  return kRows;
}

std::vector<std::string_view> option_names() { return words_of(option_table()); }

void apply_choice(const Choice& choice, Options& options) {
  try {
    choice.row->store(options, choice.value);
  } catch (const Failure& refusal) {
    throw Failure(choice.origin + ' ' + refusal.what());
  }
}

}  // namespace mvee
