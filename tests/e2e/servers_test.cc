// Debian's servers give byte-correct answers, also to slow and rude clients, and can be operated.
// MVEE_TEST_REQUESTS sets how many requests each one gets.
#include <csignal>
#include <filesystem>

#include "tests/e2e/configurations.h"
#include "tests/e2e/harness/variants.h"
#include "tests/servers/connection.h"

namespace mvee::test {
namespace {

using servers::Connection;

int request_count() { return test_setting("MVEE_TEST_REQUESTS", 1000); }

// No part of it repeats, so that a misplaced piece shows.
std::string numbered_text(size_t size) {
  std::string text;
  for (int number = 0; text.size() < size; ++number) text += std::to_string(number) + ' ';
  return text.substr(0, size);
}

std::string request_for(const std::string& path) {
  return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
}

std::string receive_body(Connection& connection) {
  const std::string head = connection.receive_through("\r\n\r\n");
  const std::string length = "Content-Length: ";
  if (!head.starts_with("HTTP/1.1 200")) throw Failure("the server answered " + head);
  return connection.receive(std::stoul(head.substr(head.find(length) + length.size())));
}

// For what a server does in the background, and announces nowhere.
void await(const std::string& what, const std::function<bool()>& happened) {
  for (int look = 0; !happened(); ++look) {
    if (look == 3000) throw Failure("waited in vain for " + what);
    usleep(20000);
  }
}

class Server : public testing::Test {
 protected:
  void start(const std::string& name) {
    name_ = name;
    std::filesystem::create_directory(scratch.path("www"));
    scratch.write("www/page", page);
    scratch.write("www/large", large);
    const Words command = {source_directory() + "/tests/servers/start.sh",
                           build_directory() + "/servers",
                           name,
                           std::to_string(port),
                           mvee_binary(),
                           "--report",
                           scratch.report_path(),
                           "--"};
    server_.emplace(scratch, Invocation{.command = command, .timeout = std::chrono::hours(1)});
    const Connection first(port);
  }

  std::vector<pid_t> variants() {
    return variants_of(std::stoi(scratch.read("server.pid")), server_->pid());
  }
  void signal_server(int number) { kill(server_->pid(), number); }

  Outcome stop(int number, int status = 0) {
    signal_server(number);
    server_->allow(std::chrono::minutes(1));
    Outcome outcome = server_->finish();
    server_.reset();
    // lighttpd exits with 1 if it has not yet noticed that every client has gone.
    if (name_ != "lighttpd" || outcome.status != 1) {
      EXPECT_EQ(outcome.status, status) << outcome;
    }
    EXPECT_TRUE(outcome.report.divergences.empty());
    return outcome;
  }

  // A test that did not get as far as stopping the server shows what mvee has to say.
  void TearDown() override {
    if (server_) stop(SIGTERM);
  }

  // Spreads the requests over several connections. The monitor must not grow once it is warm.
  void put_under_load(const std::function<void(Connection&, int)>& exchange) {
    constexpr long kAllowedGrowthKib = 4096;
    constexpr int kRequestsPerConnection = 250;
    std::optional<Connection> connection;
    long warm_kib = 0;
    for (int request = 0; request < request_count() && !HasFailure(); ++request) {
      if (request % kRequestsPerConnection == 0) connection.emplace(port);
      exchange(*connection, request);
      if (request == request_count() / 2) warm_kib = status_number(server_->pid(), "RssAnon");
    }
    EXPECT_LT(status_number(server_->pid(), "RssAnon"), warm_kib + kAllowedGrowthKib);
  }

  std::string get(const std::string& path) {
    Connection connection(port);
    connection.send(request_for(path));
    return receive_body(connection);
  }

  Scratch scratch;
  const uint16_t port = servers::free_port();
  const std::string page = numbered_text(4096);
  const std::string large = numbered_text(6 << 20);

 private:
  std::string name_;
  std::optional<Process> server_;
};

class WebServer : public Server, public testing::WithParamInterface<std::string> {};

TEST_P(WebServer, ServesFastSlowAndRudeClients) {
  start(GetParam());
  Connection slow(port, 4096);
  for (const char letter : request_for("/large")) slow.send({letter});

  put_under_load([&](Connection& connection, int) {
    connection.send(request_for("/page"));
    ASSERT_EQ(receive_body(connection), page);
  });
  for (int client = 0; client < 20; ++client) {
    Connection rude(port, 4096);
    rude.send(request_for("/large").substr(0, client % 2 ? 10 : 100));
    if (client % 4 == 0) rude.receive(1);
    rude.reset();
  }
  EXPECT_TRUE(receive_body(slow) == large);
  EXPECT_EQ(get("/page"), page);
  slow.reset();
  EXPECT_GT(stop(SIGTERM).report.in_process, request_count());
}

INSTANTIATE_TEST_SUITE_P(, WebServer,
                         testing::Values("nginx", "nginx_workers", "lighttpd", "apache"),
                         ParameterName());

TEST_F(Server, NginxRotatesItsLogReloadsAndStopsGracefully) {
  start("nginx_workers");
  EXPECT_EQ(get("/logged"), "logged");
  std::filesystem::rename(scratch.path("access.log"), scratch.path("old.log"));
  signal_server(SIGUSR1);
  await("the new log", [&] {
    return get("/logged") == "logged" && scratch.has("access.log") &&
           !scratch.read("access.log").empty();
  });

  scratch.write("extra.conf", "location = /page { return 200 reloaded; }");
  signal_server(SIGHUP);
  await("the new configuration", [&] { return get("/page") == "reloaded"; });

  Connection last(port, 4096);
  last.send(request_for("/large"));
  last.receive_through("\r\n\r\n");
  signal_server(SIGQUIT);
  EXPECT_TRUE(last.receive(large.size()) == large);
  last.reset();
  stop(SIGQUIT);
}

TEST_F(Server, LighttpdRotatesItsLogAndDropsItsPrivileges) {
  start("lighttpd");
  EXPECT_EQ(get("/page"), page);
  for (const pid_t variant : variants()) EXPECT_NE(status_number(variant, "Uid"), 0);
  std::filesystem::rename(scratch.path("error.log"), scratch.path("old.log"));
  signal_server(SIGHUP);
  await("the new log", [&] { return scratch.has("error.log"); });
  EXPECT_EQ(get("/page"), page);
  stop(SIGINT);
}

TEST_F(Server, NginxSpeaksTls) {
  start("nginx_tls");
  const std::string site = "https://127.0.0.1:" + std::to_string(port);
  const Outcome load =
      run(scratch, {.command = {"sh", "-c",
                                "curl -sSZ --parallel-max 8 --no-progress-meter --cacert "
                                "certificate.pem \"$0\" | cksum",
                                site + "/page?[1-" + std::to_string(request_count()) + "]"},
                    .timeout = std::chrono::hours(1)});
  const Outcome expected =
      run(scratch, {.command = {"perl", "-0777", "-ne",
                                "open SUM, '|cksum'; for $n (1.." +
                                    std::to_string(request_count()) + ") { print SUM } close SUM",
                                "www/page"},
                    .timeout = std::chrono::hours(1)});
  EXPECT_EQ(load.out, expected.out) << load.err;
  for (const char* version : {"1.2", "1.3"}) {
    const Outcome client =
        run(scratch, {.command = {"curl", "-sS", "--cacert", "certificate.pem", "--tls-max",
                                  version, site + "/page", site + "/large"}});
    EXPECT_TRUE(client.out == page + large) << client.err;
  }
  stop(SIGQUIT);
}

TEST_F(Server, ApacheRestartsAndStopsGracefully) {
  start("apache");
  EXPECT_EQ(get("/page"), page);
  signal_server(SIGUSR1);
  await("the restart", [&] {
    const std::string log = scratch.read("error.log");
    return log.find("resuming normal") != log.rfind("resuming normal");
  });
  EXPECT_EQ(get("/page"), page);
  stop(SIGWINCH);
}

void expect_reply(Connection& connection, const std::string& request, const std::string& reply) {
  connection.send(request);
  ASSERT_EQ(connection.receive(reply.size()), reply);
}

TEST_F(Server, RedisCountsAndSavesInTheBackground) {
  start("redis");
  put_under_load([](Connection& connection, int request) {
    expect_reply(connection, "INCR counter\r\n", ':' + std::to_string(request + 1) + "\r\n");
  });
  Connection connection(port, 4096);
  const std::string bulk = '$' + std::to_string(large.size()) + "\r\n" + large + "\r\n";
  expect_reply(connection, "*3\r\n$3\r\nSET\r\n$5\r\nlarge\r\n" + bulk, "+OK\r\n");
  expect_reply(connection, "BGSAVE\r\n", "+Background saving started\r\n");
  connection.send("GET large\r\n");
  EXPECT_TRUE(connection.receive(bulk.size()) == bulk);
  await("the dump", [&] { return scratch.has("dump.rdb"); });
  EXPECT_EQ(run(scratch, {.command = {"redis-check-rdb", "dump.rdb"}}).status, 0);
  EXPECT_GT(stop(SIGTERM).report.in_process, request_count());
}

TEST_F(Server, MemcachedSharesValuesBetweenItsThreads) {
  start("memcached");
  Connection first(port);
  expect_reply(first, "set counter 0 0 1\r\n0\r\n", "STORED\r\n");
  put_under_load([](Connection& connection, int request) {
    expect_reply(connection, "incr counter 1\r\n", std::to_string(request + 1) + "\r\n");
  });
  EXPECT_GT(stop(SIGTERM).report.in_process, request_count());
}

TEST_F(Server, BeanstalkdHandsOutEachJob) {
  start("beanstalkd");
  put_under_load([](Connection& connection, int request) {
    const std::string id = std::to_string(request + 1);
    expect_reply(connection, "put 0 0 60 3\r\njob\r\n", "INSERTED " + id + "\r\n");
    expect_reply(connection, "reserve\r\n", "RESERVED " + id + " 3\r\njob\r\n");
    expect_reply(connection, "delete " + id + "\r\n", "DELETED\r\n");
  });
  stop(SIGTERM, killed_by(SIGTERM));
}

TEST_F(Server, PostgresKeepsItsBooksUnderPgbench) {
  start("postgres");
  const auto pgbench = [&](const std::string& arguments) {
    return run(scratch,
               {.command = {"sh", "-c", "exec usr/lib/postgresql/*/bin/pgbench " + arguments},
                .environment = {"PGHOST=127.0.0.1", "PGPORT=" + std::to_string(port),
                                "PGUSER=tester", "PGDATABASE=postgres"},
                .timeout = std::chrono::minutes(10)});
  };
  // It listens before it is ready.
  scratch.write("ready.sql", "select 1");
  await("the start", [&] { return pgbench("-n -t 1 -f ready.sql").status == 0; });
  ASSERT_EQ(pgbench("-i -q").status, 0);
  signal_server(SIGHUP);
  const Outcome load = pgbench("-c 4 -t " + std::to_string(std::min(request_count() / 40, 5000)));
  EXPECT_EQ(load.status, 0) << load;
  scratch.write("audit.sql",
                "select 1 / ((select sum(abalance) from pgbench_accounts) = "
                "(select sum(delta) from pgbench_history))::int");
  const Outcome audit = pgbench("-n -t 1 -f audit.sql");
  EXPECT_EQ(audit.status, 0) << audit;
  scratch.write("upkeep.sql", R"(set work_mem = '64kB'; set force_parallel_mode = on;
    select count(*) from pgbench_accounts a join pgbench_accounts b using (abalance, aid);
    create index on pgbench_accounts (abalance); vacuum full analyze pgbench_history;
    listen news; notify news, 'text'; checkpoint;)");
  const Outcome upkeep = pgbench("-n -t 1 -f upkeep.sql");
  EXPECT_EQ(upkeep.status, 0) << upkeep;
  EXPECT_THAT(stop(SIGINT).report.gap_codes(), testing::Contains("tolerated"));
}

}  // namespace
}  // namespace mvee::test
