#include "ghumvee/remote/dialect.h"

#include <fmt/core.h>

#include "ghumvee/handlers/spans.h"
#include "ghumvee/remote/foreign.h"
#include "ghumvee/remote/link.h"
#include "ghumvee/remote/records.h"
#include "syscalls/table/lookup.h"

namespace mvee::remote {
namespace {

using replication::Item;

constexpr uint64_t kNoSuchCall = UINT32_MAX;

Arrival::Kind kind_of(Request::Kind kind) {
  switch (kind) {
    case Request::Kind::Call:
      return Arrival::Kind::Call;
    case Request::Kind::Counter:
      return Arrival::Kind::Tsc;
    case Request::Kind::Random:
      return Arrival::Kind::Random;
    case Request::Kind::Fault:
      return Arrival::Kind::Fault;
    default:
      return Arrival::Kind::Spin;
  }
}

}  // namespace

Dialect::Dialect(const Hello& leader) : names_(leader.calls) {
  std::map<std::string_view, uint64_t> numbers;
  for (const syscalls::Call& call : syscalls::all_calls()) numbers[call.name] = call.number;
  for (const std::string& name : names_) {
    const auto found = numbers.find(name);
    own_numbers_.push_back(found == numbers.end() ? kNoSuchCall : found->second);
  }
}

void Dialect::set_maps(const replication::AddressMap& leader, const replication::AddressMap& own) {
  leader_map_ = leader;
  own_map_ = own;
}

std::string_view Dialect::leaders_name(uint32_t call) const {
  return call < names_.size() ? std::string_view(names_[call]) : std::string_view();
}

uint64_t Dialect::own_number(uint32_t call) const {
  if (!leaders_name(call).empty()) return own_numbers_[call];
  // A number without a row fails with ENOSYS on both hosts, unless this one has a use for it.
  return is_foreign() && syscalls::find_call(call, {}) != nullptr ? kNoSuchCall : call;
}

Arrival Dialect::localize(const Request& request, const Thread& /*thread*/) const {
  Arrival arrival{.kind = kind_of(request.kind),
                  .record = record_from(request.record),
                  .in_process = (request.flags & Request::kInProcess) != 0};
  if (arrival.kind == Arrival::Kind::Call) {
    arrival.number = own_number(request.call);
    arrival.call = syscalls::find_call(arrival.number, arrival.record.arguments());
  } else if (arrival.kind == Arrival::Kind::Fault) {
    arrival.signal.si_signo = static_cast<int>(arrival.record.arguments()[0]);
    arrival.signal.si_code = SEGV_MAPERR;
    arrival.signal.si_addr = reinterpret_cast<void*>(arrival.record.arguments()[1]);
  }
  return arrival;
}

// Both may be longer than IP-MON would take, so they are brought into the same form.
Arrival Dialect::own_arrival(const Thread& thread, uint32_t flags) const {
  const Arrival& own = thread.arrivals[0];
  return {own.kind, own.number, own.call, record_from(describe_arrival(thread, flags).record)};
}

bool Dialect::agree(const Item& leader, const Item& own) {
  return agrees(leader_map_, leader, own_map_, own);
}

int64_t Dialect::localize_result(const Request& /*request*/, const Thread& /*thread*/,
                                 int64_t result) const {
  return result;
}

void Dialect::store_outputs(const Request& /*request*/, Thread& thread, int64_t result,
                            Outputs& outputs) const {
  for_each_output(thread, 0, result,
                  [&](const Span& span) { outputs.copy_to(span.address, span.capacity); });
}

uint64_t Dialect::own_word(uint64_t word) const { return leader_map_.translate(word, own_map_); }

bool OwnBuild::is_leaders_own(const Request& request) const {
  return (request.flags & Request::kOwnBusiness) != 0;
}

bool OwnBuild::is_own(const Thread& thread) const { return is_own_business(thread); }

// Nothing lies at the same place, so all that can be told is an address from a small number.
bool OwnBuild::agree(const Item& leader, const Item& own) {
  constexpr size_t kGeneration = 65536;
  if (leader.kind != own.kind || leader.argument != own.argument) return false;
  if (leader.value == own.value) return true;
  const bool are_addresses = std::min(leader.value, own.value) >= replication::kPageSize;
  if (own.kind == Item::Kind::Address) return are_addresses;
  if (own.kind != Item::Kind::Cookie || !leader_map_.contains(leader.value) ||
      !own_map_.contains(own.value)) {
    return false;
  }
  if (cookies_.size() == kGeneration) older_cookies_ = std::exchange(cookies_, {});
  cookies_[leader.value] = own.value;
  return true;
}

uint64_t OwnBuild::own_word(uint64_t word) const {
  for (const auto* cookies : {&cookies_, &older_cookies_}) {
    if (const auto found = cookies->find(word); found != cookies->end()) return found->second;
  }
  return Dialect::own_word(word);
}

std::unique_ptr<Dialect> make_dialect(const Hello& leader, const Setup& setup) {
  const Hello own = own_hello();
  if (leader.instruction_set != own.instruction_set) {
    if (leader.instruction_set == syscalls::abi::kX86.name)
      return std::make_unique<Foreign>(leader);
    throw Failure(fmt::format("a node on {} cannot follow a leader on {}", own.instruction_set,
                              leader.instruction_set));
  }
  // IP-MON takes the leader's numbers as they are.
  if (leader.calls != own.calls) {
    throw Failure("the two know different system calls; use the same release on both hosts");
  }
  if (!setup.build.empty()) return std::make_unique<OwnBuild>(leader);
  return std::make_unique<Dialect>(leader);
}

}  // namespace mvee::remote
