// The dialect of an arm64 node whose leader runs on x86-64. The rules are in ghumvee/translation/.
#pragma once

#include "ghumvee/remote/dialect.h"

namespace mvee::remote {

// Both calls are brought into their canonical form, and compared in that.
class Foreign : public OwnBuild {
 public:
  using OwnBuild::OwnBuild;

  [[nodiscard]] bool is_foreign() const override { return true; }
  [[nodiscard]] bool is_leaders_own(const Request& request) const override;
  [[nodiscard]] bool is_own(const Thread& thread) const override;
  [[nodiscard]] Arrival localize(const Request& request, const Thread& thread) const override;
  [[nodiscard]] Arrival own_arrival(const Thread& thread, uint32_t flags) const override;
  [[nodiscard]] int64_t localize_result(const Request& request, const Thread& thread,
                                        int64_t result) const override;
  void store_outputs(const Request& request, Thread& thread, int64_t result,
                     Outputs& outputs) const override;
};

}  // namespace mvee::remote
