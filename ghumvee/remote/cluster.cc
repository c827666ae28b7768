#include "ghumvee/remote/cluster.h"

#include <fmt/core.h>

#include "ghumvee/policy/names.h"
#include "ghumvee/remote/endpoint.h"
#include "ghumvee/remote/outlet.h"

namespace mvee::remote {
namespace {

Setup setup_for(const Settings& settings, unsigned variant, bool rolls_back, std::string build) {
  Setup setup{
      variant, std::string(name(settings.widest_level())), rolls_back, {}, std::move(build)};
  for (const DeclaredHook& hook : settings.hooks) {
    setup.hooks.push_back({hook.function, hook.object, hook.buffer, hook.length});
  }
  return setup;
}

}  // namespace

Cluster::Cluster(Run& owner, const RemoteOptions& options, bool rolls_back) : run(owner) {
  const Bytes key = read_key(options.key_file.value_or(""));
  unsigned variant = run.settings.variants;
  for (const RemoteOptions::Node& chosen : options.nodes) {
    try {
      auto link = std::make_unique<Link>(connect_to(Endpoint::parse(chosen.address)), key,
                                         Tls::Role::Client);
      link->send(setup_for(run.settings, --variant, rolls_back, chosen.build));
      has_foreign_nodes_ |= link->peer().instruction_set != own_hello().instruction_set;
      has_other_builds_ |= !chosen.build.empty() || has_foreign_nodes_;
      nodes_.push_back({chosen.address, variant, std::move(link)});
    } catch (const Failure& failure) {
      throw Failure(fmt::format("cannot use the node {}: {}", chosen.address, failure.what()));
    }
  }
  if (has_foreign_nodes_) run.code.drop_seeds();
  for (size_t index = 0; index < nodes_.size(); ++index) {
    start_thread(run.cores.allowed(), [this, index] { read_from(index); });
  }
}

void Cluster::send(const Node& node, std::string_view frames) {
  try {
    node.link->send_frames(frames);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the node may have said why
  }
}

void Cluster::broadcast(std::string_view frames) const {
  for (const Node& node : nodes_) send(node, frames);
}

void Cluster::broadcast(const Message& message) const {
  Bytes frame;
  encode(message, frame);
  broadcast(frame);
}

std::shared_ptr<Outlet> Cluster::open(uint64_t stream, std::shared_ptr<Group> group) {
  auto outlet = std::make_shared<Outlet>(*this, stream, std::move(group));
  const std::lock_guard lock(mutex_);
  return outlets_[stream] = std::move(outlet);
}

void Cluster::forget(uint64_t stream) {
  const std::lock_guard lock(mutex_);
  outlets_.erase(stream);
}

std::shared_ptr<Outlet> Cluster::find(uint64_t stream) {
  const std::lock_guard lock(mutex_);
  const auto found = outlets_.find(stream);
  return found == outlets_.end() ? nullptr : found->second;
}

std::shared_ptr<const Offer> Cluster::offer(Descriptor contents, std::string path) {
  struct stat status {};
  if (!contents || fstat(contents.get(), &status) != 0) {
    throw Failure(fmt::format("cannot read {}, which a remote follower needs", path));
  }
  File file{std::move(path), digests_.of(contents, status), static_cast<uint64_t>(status.st_size)};
  auto offer = std::make_shared<const Offer>(Offer{std::move(contents), std::move(file)});
  const std::lock_guard lock(mutex_);
  std::erase_if(offers_, [](const auto& entry) { return entry.second.expired(); });
  offers_.emplace(offer->file.digest, offer);
  return offer;
}

// An offer may have ended with its process. The node then finds that the contents do not match.
void Cluster::supply(const Node& node, const Bytes& digest) {
  constexpr uint64_t kChunkSize = 256 * 1024;
  std::shared_ptr<const Offer> offer;
  {
    const std::lock_guard lock(mutex_);
    const auto [first, last] = offers_.equal_range(digest);
    for (auto next = first; next != last && !offer; ++next) offer = next->second.lock();
  }
  for (uint64_t offset = 0, size = 1; size != 0 && !is_lost_; offset += size) {
    Bytes data(offer ? std::min(kChunkSize, offer->file.size - offset) : 0, 0);
    const ssize_t got = data.empty() ? 0
                                     : pread(offer->contents.get(), data.data(), data.size(),
                                             static_cast<off_t>(offset));
    data.resize(size = std::max<ssize_t>(got, 0));
    Bytes frame;
    encode(Chunk{digest, std::move(data)}, frame);
    send(node, frame);
  }
  if (run.settings.stall_timeout) node.link->linger();
  --suppliers_;
}

// It never sends, so the node can always get rid of what it has to say.
void Cluster::read_from(size_t index) {
  const Node& node = nodes_[index];
  try {
    while (std::optional<Message> message = node.link->receive()) {
      receive(index, std::move(*message));
    }
    lose(node, "it has closed the link");
  } catch (const std::exception& failure) {
    lose(node, failure.what());
  }
}

void Cluster::receive(size_t index, Message message) {
  if (const auto* ack = std::get_if<Acknowledgement>(&message)) {
    if (const auto outlet = find(ack->stream)) outlet->acknowledge(index, ack->ticket);
  } else if (auto* verdict = std::get_if<Verdict>(&message)) {
    if (const auto outlet = find(verdict->stream)) outlet->condemn(index, std::move(*verdict));
  } else if (const auto* rewound = std::get_if<Rewound>(&message)) {
    if (const auto outlet = find(rewound->stream)) outlet->note_rewound(index, rewound->obstacle);
  } else if (const auto* want = std::get_if<Want>(&message)) {
    if (++suppliers_ > replication::kMaxSeats) throw Failure("it asks for too many files at once");
    start_thread(run.cores.allowed(),
                 [this, index, digest = want->digest] { supply(nodes_[index], digest); });
  } else if (const auto* complaint = std::get_if<Complaint>(&message)) {
    throw Failure(complaint->text.substr(0, PATH_MAX));
  } else {
    throw Failure("it has sent a garbled message: only a leader sends that type");
  }
}

void Cluster::lose(const Node& node, const std::string& cause) {
  std::call_once(loss_, [&] {
    run.observer.complain(fmt::format("lost variant {} on the node {}, so the program is ended: {}",
                                      node.variant, node.address, cause));
    run.update_outcome([](Outcome& outcome) { outcome.failure = kExitFailure; });
    // Whoever sees this ends its process, and mvee may exit right after.
    is_lost_ = true;
    for (const pid_t pid : run.processes()) kill(pid, SIGKILL);
  });
}

}  // namespace mvee::remote
