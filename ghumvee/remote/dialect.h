// How a node reads the leader's calls. Records and outputs arrive in the leader's ABI, and all that
// depends on how the two variants differ is here.
#pragma once

#include "ghumvee/process/thread.h"
#include "ghumvee/remote/messages.h"

namespace mvee::remote {

// The spans that the leader's call has filled, in the order of walk_outputs.
class Outputs {
 public:
  virtual ~Outputs() = default;
  // Each takes the next span, and throws Divergence if there is none or it cannot be stored.
  virtual void copy_to(uint64_t address, uint64_t capacity) = 0;
  virtual Bytes take() = 0;
};

// As it is, it serves a twin: a follower that runs the leader's very files. Only the tracer uses
// it, but for `is_leaders_own`.
class Dialect {
 public:
  explicit Dialect(const Hello& leader);
  virtual ~Dialect() = default;

  // For each start of the program.
  void set_maps(const replication::AddressMap& leader, const replication::AddressMap& own);
  [[nodiscard]] const replication::AddressMap& leader_map() const { return leader_map_; }

  // A twin has each mapping at the leader's place, and can use IP-MON.
  [[nodiscard]] virtual bool is_twin() const { return true; }
  // Whether the two variants differ in their instruction set.
  [[nodiscard]] virtual bool is_foreign() const { return false; }
  // The follower passes over such a request, and all that belongs to it.
  [[nodiscard]] virtual bool is_leaders_own(const Request& /*request*/) const { return false; }
  // The follower deals with such an arrival by itself.
  [[nodiscard]] virtual bool is_own(const Thread& /*thread*/) const { return false; }

  // The request as this variant would have made it. The thread stands at its own arrival.
  [[nodiscard]] virtual Arrival localize(const Request& request, const Thread& thread) const;
  // The thread's own arrival, in the form that `localize` gives to a request with these flags.
  [[nodiscard]] virtual Arrival own_arrival(const Thread& thread, uint32_t flags) const;
  [[nodiscard]] virtual bool agree(const replication::Item& leader, const replication::Item& own);
  // These two are for the thread's call, which has agreed with `request`.
  [[nodiscard]] virtual int64_t localize_result(const Request& request, const Thread& thread,
                                                int64_t result) const;
  virtual void store_outputs(const Request& request, Thread& thread, int64_t result,
                             Outputs& outputs) const;
  // For a word that the leader has given to the kernel, and has got back.
  [[nodiscard]] virtual uint64_t own_word(uint64_t word) const;

 protected:
  // Empty if the leader's table has no such call.
  [[nodiscard]] std::string_view leaders_name(uint32_t call) const;
  [[nodiscard]] uint64_t own_number(uint32_t call) const;

  replication::AddressMap leader_map_;
  replication::AddressMap own_map_;

 private:
  std::vector<std::string> names_;
  std::vector<uint64_t> own_numbers_;  // by the leader's
};

// For a follower that executes another build, and loads its own libraries.
class OwnBuild : public Dialect {
 public:
  using Dialect::Dialect;

  [[nodiscard]] bool is_twin() const override { return false; }
  [[nodiscard]] bool is_leaders_own(const Request& request) const override;
  [[nodiscard]] bool is_own(const Thread& thread) const override;
  [[nodiscard]] bool agree(const replication::Item& leader, const replication::Item& own) override;
  [[nodiscard]] uint64_t own_word(uint64_t word) const override;

 private:
  std::unordered_map<uint64_t, uint64_t> cookies_, older_cookies_;  // by the leader's
};

// Throws Failure if this node cannot follow that leader.
std::unique_ptr<Dialect> make_dialect(const Hello& leader, const Setup& setup);

}  // namespace mvee::remote
