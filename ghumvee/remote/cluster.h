// The leader's links to its nodes. What one of them is told, all are.
#pragma once

#include <atomic>
#include <deque>

#include "ghumvee/process/run.h"
#include "ghumvee/remote/digest.h"
#include "ghumvee/remote/link.h"
#include "ghumvee/remote/options.h"

namespace mvee::remote {

class Outlet;

// A file that the nodes may ask for, for as long as somebody holds this.
struct Offer {
  Descriptor contents;
  File file;
};

// Its threads run until the monitor exits, so it must never be destroyed.
class Cluster {
 public:
  struct Node {
    std::string address;
    unsigned variant;
    std::unique_ptr<Link> link;
  };

  // Throws Failure unless every node has been reached.
  Cluster(Run& owner, const RemoteOptions& options, bool rolls_back);

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] bool has_other_builds() const { return has_other_builds_; }
  [[nodiscard]] bool has_foreign_nodes() const { return has_foreign_nodes_; }
  // If set, the user has been told, and the run is being ended.
  [[nodiscard]] bool is_lost() const { return is_lost_; }
  // A node that takes none of the file loses its link, so this does not hold for ever.
  [[nodiscard]] bool is_sending_file() const { return suppliers_ != 0; }

  // A link that fails is noticed by its reader.
  static void send(const Node& node, std::string_view frames);
  void broadcast(std::string_view frames) const;
  void broadcast(const Message& message) const;

  // For a stream or a process.
  uint64_t new_id() { return ++last_id_; }
  std::shared_ptr<Outlet> open(uint64_t stream, std::shared_ptr<Group> group);
  void forget(uint64_t stream);

  std::shared_ptr<const Offer> offer(Descriptor contents, std::string path);

  Run& run;

 private:
  void read_from(size_t index);
  void receive(size_t index, Message message);
  void lose(const Node& node, const std::string& cause);
  void supply(const Node& node, const Bytes& digest);
  std::shared_ptr<Outlet> find(uint64_t stream);

  std::vector<Node> nodes_;
  bool has_other_builds_ = false;
  bool has_foreign_nodes_ = false;  // of another instruction set
  std::once_flag loss_;
  std::atomic<bool> is_lost_ = false;
  std::atomic<uint64_t> last_id_ = 0;
  std::atomic<unsigned> suppliers_ = 0;
  FileDigests digests_;
  std::mutex mutex_;  // guards the members below
  std::map<uint64_t, std::shared_ptr<Outlet>> outlets_;
  std::multimap<Bytes, std::weak_ptr<const Offer>> offers_;
};

}  // namespace mvee::remote
