#include "ghumvee/remote/foreign.h"

#include "ghumvee/handlers/spans.h"
#include "ghumvee/remote/records.h"
#include "ghumvee/translation/calls.h"
#include "ghumvee/translation/replies.h"
#include "syscalls/table/lookup.h"

namespace mvee::remote {
namespace {

using syscalls::abi::Isa;
using translation::Form;

Arrival canonical_call(uint64_t number, const Bytes& items, Isa made_on) {
  Arrival arrival{Arrival::Kind::Call, number};
  if (translation::has_rule(number)) {
    const Form form = canonical(Form::of(number, items), made_on);
    arrival.number = form.number;
    arrival.record = record_from(form.items());
  } else {
    arrival.record = record_from(items);
  }
  arrival.call = syscalls::find_call(arrival.number, arrival.record.arguments());
  return arrival;
}

}  // namespace

// Code that reads the processor's counter is written for one instruction set.
bool Foreign::is_leaders_own(const Request& request) const {
  return request.kind == Request::Kind::Counter || request.kind == Request::Kind::Random ||
         OwnBuild::is_leaders_own(request);
}

bool Foreign::is_own(const Thread& thread) const {
  return thread.arrivals[0].kind == Arrival::Kind::Tsc || OwnBuild::is_own(thread);
}

Arrival Foreign::localize(const Request& request, const Thread& thread) const {
  if (request.kind != Request::Kind::Call) return OwnBuild::localize(request, thread);
  Arrival arrival = canonical_call(own_number(request.call), request.record, Isa::X86);
  arrival.in_process = (request.flags & Request::kInProcess) != 0;
  return arrival;
}

Arrival Foreign::own_arrival(const Thread& thread, uint32_t flags) const {
  const Arrival& own = thread.arrivals[0];
  if (own.kind != Arrival::Kind::Call) return OwnBuild::own_arrival(thread, flags);
  return canonical_call(own.number, describe_arrival(thread, flags).record, Isa::Arm);
}

int64_t Foreign::localize_result(const Request& request, const Thread& /*thread*/,
                                 int64_t result) const {
  const uint64_t number = own_number(request.call);
  if (!translation::changes_reply(number)) return result;
  return result_on_arm(Form::of(number, request.record), result);
}

void Foreign::store_outputs(const Request& request, Thread& thread, int64_t result,
                            Outputs& outputs) const {
  const uint64_t number = own_number(request.call);
  std::optional<translation::Spans> spans;
  if (translation::changes_reply(number)) {
    spans =
        outputs_on_arm(Form::of(number, request.record), result, [&] { return outputs.take(); });
  }
  if (!spans) return OwnBuild::store_outputs(request, thread, result, outputs);
  auto next = spans->begin();
  for_each_output(thread, 0, localize_result(request, thread, result), [&](const Span& span) {
    if (next == spans->end()) return;
    const Bytes& data = *next++;
    if (!thread.leader().memory().write(span.address, data.data(),
                                        std::min(data.size(), span.capacity))) {
      throw Divergence{Divergence::Cause::Output, 0};
    }
  });
}

}  // namespace mvee::remote
