// A program's own seccomp filter. The input is a seccomp_data, and then instructions.
#include "replication/bpf.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using mvee::fuzz::require;
  namespace bpf = mvee::replication;
  seccomp_data call{};
  if (size < sizeof call + sizeof(sock_filter)) return 0;
  std::memcpy(&call, data, sizeof call);
  std::vector<sock_filter> program((size - sizeof call) / sizeof(sock_filter));
  std::memcpy(program.data(), data + sizeof call, program.size() * sizeof(sock_filter));
  if (!bpf::is_valid_filter(program)) return 0;

  const bpf::Verdict verdict = bpf::evaluate(program, call);
  if (verdict.by_number_alone) {
    seccomp_data other = call;
    other.instruction_pointer = ~call.instruction_pointer;
    for (auto& argument : other.args) argument = ~argument;
    require(bpf::evaluate(program, other).action == verdict.action,
            "a verdict by the number alone holds for other arguments");
  }

  static const auto kChains = std::make_unique<bpf::FilterChains>();
  kChains->code[0].k = program.size();
  std::ranges::copy(program, &kChains->code[1]);
  kChains->code[program.size() + 1].k = 0;
  require(kChains->allows_call(0, call) == bpf::allows(verdict.action),
          "both monitors judge alike");
  return 0;
}
