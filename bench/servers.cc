// Servers on loopback, saturated by a client that is not pinned.
#include <fcntl.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <list>
#include <optional>

#include "bench/timing.h"
#include "tests/servers/connection.h"

namespace mvee::bench {
namespace {

struct Load {
  double requests, seconds;
};

struct ServerKind {
  const char* name;
  Load (*apply_load)(const std::string& port);
  double default_at_most, execution_at_most;
  bool is_tuned = false;  // has targets for CPU time and for the share of in-process calls too
};

// The number that follows `label`.
double number_after(const std::string& text, const std::string& label) {
  const size_t place = text.find(label);
  if (place == std::string::npos) throw Failure("the client did not succeed:\n" + text);
  return std::stod(text.substr(place + label.size()));
}

Load load_by_wrk(const std::string& port) {
  constexpr int kSeconds = 2;
  const std::string text = output_of({"wrk", "-t1", "-c10", "-d" + std::to_string(kSeconds),
                                      "http://127.0.0.1:" + port + "/page"});
  if (text.find("Non-2xx") != std::string::npos) throw Failure("the server refused:\n" + text);
  return {number_after(text, "Requests/sec:") * kSeconds, kSeconds};
}

Load load_by_redis_benchmark(const std::string& port) {
  constexpr int kRequests = 100'000;
  const std::string text = output_of({"redis-benchmark", "-h", "127.0.0.1", "-p", port, "-c", "10",
                                      "-t", "set", "-n", std::to_string(kRequests), "--csv"});
  return {kRequests, kRequests / number_after(text, "\"SET\",\"")};
}

// Ten connections with one request in flight on each, as the other clients have.
Load load_memcached(const std::string& port) {
  constexpr int kConnections = 10, kRounds = 8000;
  std::list<servers::Connection> connections;
  while (connections.size() < kConnections) connections.emplace_back(std::stoi(port));
  const double seconds = seconds_for([&connections] {
    for (int round = 0; round < kRounds; ++round) {
      for (const auto& connection : connections) connection.send("set key 0 0 5\r\nvalue\r\n");
      for (auto& connection : connections) {
        if (connection.receive_through("\n") != "STORED\r\n") throw Failure("memcached refused");
      }
    }
  });
  return {kConnections * kRounds, seconds};
}

Load load_by_pgbench(const std::string& port) {
  constexpr int kSeconds = 2;
  // pgbench sets up its tables again each time, so that every round starts alike.
  const std::string pgbench =
      built("servers/usr/lib/postgresql") + "/*/bin/pgbench -h 127.0.0.1 -U tester -p " + port;
  const std::string text = output_of({"sh", "-c",
                                      pgbench + " -i -q postgres && " + pgbench + " -n -c 4 -T " +
                                          std::to_string(kSeconds) + " postgres"});
  return {number_after(text, "tps = ") * kSeconds, kSeconds};
}

// Of a process and its descendants.
double cpu_seconds(pid_t pid) {
  double seconds = 0;
  for (const pid_t member : family_of(pid)) {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(member, &clock) != 0 || clock_gettime(clock, &time) != 0) continue;
    seconds += time.tv_sec + time.tv_nsec / 1e9;
  }
  return seconds;
}

// One server in a directory of its own, and what has been measured of it.
class Contender {
 public:
  Contender(const ServerKind& kind, const std::string& directory, const Words& wrapper)
      : kind_(kind), port_(servers::free_port()) {
    std::filesystem::create_directories(directory + "/www");
    std::filesystem::permissions(directory, std::filesystem::perms::all);
    std::ofstream(directory + "/www/page") << std::string(4096, 'x');
    Words command = {"env",
                     "-C",
                     directory,
                     MVEE_SOURCE_DIRECTORY "/tests/servers/start.sh",
                     built("servers"),
                     kind.name,
                     std::to_string(port_)};
    command.insert(command.end(), wrapper.begin(), wrapper.end());
    const Descriptor chatter(open("stderr", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
    server_.emplace(command, Streams{.err = chatter.get()});
    const servers::Connection first(port_);
  }

  void take_turn() {
    const double cpu_before = cpu_seconds(server_->pid());
    const Load load = kind_.apply_load(std::to_string(port_));
    wall_.push_back(load.seconds / load.requests * 1e6);
    cpu_.push_back((cpu_seconds(server_->pid()) - cpu_before) / load.requests * 1e6);
  }

  // Throws if it has diverged.
  void stop() {
    kill(server_->pid(), SIGTERM);
    server_->finish();
  }

  // For one request, in microseconds.
  [[nodiscard]] double wall() const { return median(wall_); }
  [[nodiscard]] double cpu() const { return median(cpu_); }

 private:
  const ServerKind& kind_;
  uint16_t port_;
  std::optional<Child> server_;
  std::vector<double> wall_, cpu_;
};

Row trapped_share(const std::string& name, const std::string& report) {
  const double percent = std::stod(
      output_of({"jq", ".calls | 100 * .monitored / (.monitored + .in_process)", report}));
  return {name + ", calls that trap", "all its calls", 100, percent, "%", percent, 1, " %"};
}

std::vector<Row> measure_server(const ServerKind& kind) {
  // MVEE_BENCH_IPMON gives the table for another level.
  const char* const chosen = getenv("MVEE_BENCH_IPMON");
  const std::string level = chosen ? chosen : "full";
  Contender native(kind, "native", {});
  Contender standard(kind, "default", monitored({}, {"--ipmon", level, "--report", "report.json"}));
  Contender execution(kind, "execution",
                      monitored({}, {"--ipmon", level, "--policy", "execution"}));
  sleep(1);  // a server may listen before it is ready
  const std::array contenders = {&native, &standard, &execution};
  for (int round = 0; round < rounds_or(5); ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      contenders[(round + turn) % contenders.size()]->take_turn();
    }
  }
  for (Contender* contender : contenders) contender->stop();

  const std::string name = kind.name;
  std::vector<Row> rows = {ratio(name + ", a request", "native", {native.wall(), standard.wall()},
                                 "us", kind.default_at_most),
                           ratio(name + ", execution policy", "native",
                                 {native.wall(), execution.wall()}, "us", kind.execution_at_most)};
  if (kind.is_tuned) {
    rows.push_back(ratio(name + ", CPU time", "native", {native.cpu(), standard.cpu()}, "us", 1.8));
    rows.push_back(trapped_share(name, "default/report.json"));
  }
  return rows;
}

constexpr auto kServerKinds = std::to_array<ServerKind>({
    {"nginx", load_by_wrk, 1.6, 1.3, true},
    {"lighttpd", load_by_wrk, 1.6, 1.3, true},
    {"redis", load_by_redis_benchmark, 1.6, 1.3, true},
    {"memcached", load_memcached, 2.5, 2},
    {"apache", load_by_wrk, 2.5, 2},
    {"postgres", load_by_pgbench, 2.5, 2},
});

}  // namespace

std::vector<Benchmark> server_benchmarks() {
  std::vector<Benchmark> benchmarks;
  benchmarks.reserve(kServerKinds.size());
  for (const ServerKind& kind : kServerKinds) {
    benchmarks.push_back({kind.name, [&kind] { return measure_server(kind); }});
  }
  return benchmarks;
}

}  // namespace mvee::bench
