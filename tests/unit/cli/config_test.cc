// The config file. Some tests walk the option table, so a new option is covered by its row alone.
#include <fmt/format.h>

#include "ghumvee/cli/config_file.h"
#include "tests/unit/cli/support.h"

namespace mvee {
namespace {

using ConfigFile = InScratch;

TEST_F(ConfigFile, SetsTheOptions) {
  write("c.toml",
        "variants = 3\nlayout = 'code'\nipmon = 'off'\npolicy = 'execution'\n"
        "require-pie = true\nstall-timeout = 1.5\nreport = 'r.json'\n");
  const Options options = parse({"-f", "c.toml", "ls"});
  EXPECT_EQ(options.settings.variants, 3U);
  EXPECT_EQ(options.settings.layout, loader::Layout::Code);
  EXPECT_EQ(options.settings.ipmon, syscalls::Level::Off);
  EXPECT_EQ(options.settings.policy, replication::Policy::Execution);
  EXPECT_TRUE(options.settings.require_pie);
  EXPECT_EQ(options.settings.stall_timeout, std::chrono::milliseconds(1500));
  EXPECT_EQ(options.report, "r.json");
}

TEST_F(ConfigFile, LosesToFlagsOnEitherSide) {
  write("c.toml", "variants = 3\nrequire-pie = true\nstall-timeout = 2\n");
  const Options options = parse({"-N", "2", "--config", "c.toml", "--require-pie=false", "ls"});
  EXPECT_EQ(options.settings.variants, 2U);
  EXPECT_FALSE(options.settings.require_pie);
  EXPECT_EQ(options.settings.stall_timeout, std::chrono::seconds(2));
}

TEST_F(ConfigFile, LosesTheKeysOfAnActionThatAFlagReplaces) {
  write("c.toml", "on-divergence = 'rollback'\nmax-restarts = 3\ncheckpoint-every = 5\n");
  EXPECT_FALSE(parse({"-f", "c.toml", "--on-divergence", "kill", "ls"}).recovery.restarts());
  EXPECT_EQ(parse({"-f", "c.toml", "--on-divergence", "restart", "ls"}).recovery.max_restarts, 3U);
  EXPECT_THAT(usage_error({"-f", "c.toml", "--on-divergence=kill", "--max-restarts=1", "ls"}),
              fails(125, "--max-restarts needs"));
}

TEST_F(ConfigFile, ReportAndLogNeedTwoFiles) {
  const Words both{"--report", "out", "--log", "./out", "ls"};
  EXPECT_THAT(usage_error(both), fails(125, "would both write out"));
  write("out", "text");
  EXPECT_THAT(usage_error(both), fails(125, "would both write out"));
  EXPECT_EQ(parse({"--report", "/dev/null", "--log", "/dev/null", "ls"}).report, "/dev/null");
}

TEST_F(ConfigFile, IsNotOverwrittenAndNeitherIsAProgramOrKey) {
  write("c.toml", "variants = 3\n");
  write("script", "#!/bin/sh\n");
  write("key", "secret");
  write("old.json", "{}");
  for (const std::string option : {"--report", "--log"}) {
    EXPECT_THAT(usage_error({"-f", "c.toml", option, "./c.toml", "ls"}),
                fails(125, "the config file"));
    EXPECT_THAT(usage_error({option, "script", "ls"}), fails(125, "script, which is a program"));
    EXPECT_THAT(usage_error({option, "/proc/self/exe", "ls"}), fails(125, "a program"));
    EXPECT_THAT(usage_error({"--remote=a:1", "--key-file=key", option, "key", "ls"}),
                fails(125, "the key file"));
    EXPECT_TRUE(try_parse({option, "old.json", "ls"}));
  }
}

TEST_F(ConfigFile, MayBeSavedOnWindows) {
  write("c.toml", "\xef\xbb\xbf# three\r\nvariants = 3\r\n");
  EXPECT_EQ(parse({"-f", "c.toml", "ls"}).settings.variants, 3U);
}

TEST_F(ConfigFile, NamesTheLineOfAMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"require_pie = true", "unknown key 'require_pie'; did you mean 'require-pie'?"},
      {"timeout = 5", "unknown key 'timeout'; did you mean 'stall-timeout'?"},
      {"log-file = 'log'", "unknown key 'log-file'; did you mean 'log'?"},
      {"[[hooks]]", "unknown key 'hooks'; did you mean 'hook'?"},
      {"hook = [{funtion = 'f'}]", "unknown key 'funtion' in a hook; did you mean 'function'?"},
      {"[mvee]", "unknown key 'mvee'; the keys are variants, layout, "},
      {"remote = 'host'", "remote must be HOST:PORT"},
      {"variants = '3'", "variants must be a whole number"},
      {"variants = 2.5", "variants must be a whole number"},
      {"variants = 9", "variants must be a whole number from 1 to 8"},
      {"ipmon = false", R"(ipmon must be a string in quotes: one of "full", )"},
      {"require-pie = 1", "require-pie must be true or false"},
      {"stall-timeout = '5s'", "stall-timeout must be a number"},
      {fmt::format("{} = 1", fmt::join(Words(400'000, "a"), ".")), "a line may not have over"},
      {"layout = code", "not valid TOML"},
  };
  for (const auto& [line, cause] : cases) {
    write("c.toml", "# first line\n" + line + "\n");
    EXPECT_THAT(usage_error({"-f", "c.toml", "ls"}), fails(125, "c.toml:2: " + cause));
  }
}

TEST_F(ConfigFile, MayHaveOneMebibyteAndNoMore) {
  std::string text = "variants = 3 ";
  text.resize(1 << 20, '#');
  write("c.toml", text);
  EXPECT_EQ(parse({"-f", "c.toml", "ls"}).settings.variants, 3U);
  write("c.toml", text + '#');
  EXPECT_THAT(usage_error({"-f", "c.toml", "ls"}), fails(125, "over 1 MiB"));
}

TEST_F(ConfigFile, SaysWhyItCannotBeRead) {
  EXPECT_THAT(usage_error({"-f", "none.toml", "ls"}), fails(125, "none.toml: No such file"));
  EXPECT_THAT(usage_error({"-f", ".", "ls"}), fails(125, "Is a directory"));
  EXPECT_THAT(usage_error({"-f", "/dev/zero", "ls"}), fails(125, "over 1 MiB"));
}

// A value of the row's type. The option itself may still refuse it.
std::string sample_for(const OptionRow& row) {
  using enum OptionRow::Type;
  if (!row.words.empty()) return std::string(row.words.back());
  if (row.type != Text) return row.type == Flag ? "true" : row.type == Integer ? "3" : "0.25";
  return std::string_view(row.placeholder).starts_with("K=") ? "1=un été=a b" : "un été";
}

std::string in_toml(const OptionRow& row, const std::string& value) {
  return row.type == OptionRow::Type::Text ? '"' + value + '"' : value;
}

TEST_F(ConfigFile, TakesEveryOptionAsItsFlagDoesHoweverItIsSaved) {
  const std::string path = "mes réglages/à part.toml";
  for (const OptionRow& row : option_table()) {
    const std::string value = sample_for(row);
    const std::string flag = fmt::format("--{}", row.name);
    const std::string verdict = usage_error({fmt::format("{}={}", flag, value), "ls"});
    for (const auto& [start, end] : {std::pair{"", "\n"}, {"\xef\xbb\xbf", "\r\n"}, {"\t", ""}}) {
      SCOPED_TRACE(flag + start + end);
      write(path, fmt::format("{}{} = {}{}", start, row.name, in_toml(row, value), end));
      const std::vector<Choice> choices = read_config_file(path).choices;
      ASSERT_EQ(choices.size(), 1U);
      EXPECT_EQ(choices[0].row, &row);
      EXPECT_EQ(choices[0].value, value);

      std::string error = usage_error({"-f", path, "ls"});
      if (const size_t at = error.find(choices[0].origin); at != std::string::npos) {
        error.replace(at, choices[0].origin.size(), flag);
      }
      EXPECT_EQ(error, verdict);
    }
  }
}

TEST_F(ConfigFile, TakesAListForEveryRepeatableOptionAndNoOther) {
  for (const OptionRow& row : option_table()) {
    write("c.toml", fmt::format("{0} = [\r\n  {1},\r\n  {1},\r\n]\r\n", row.name,
                                in_toml(row, sample_for(row))));
    if (row.is_repeatable) {
      EXPECT_EQ(read_config_file("c.toml").choices.size(), 2U) << row.name;
    } else {
      EXPECT_THAT(usage_error({"-f", "c.toml", "ls"}),
                  fails(125, fmt::format("c.toml:1: {} must be", row.name)));
    }
  }
}

TEST_F(ConfigFile, NamesTheLineAndTheNearestNameForEveryOption) {
  const auto error_for = [](const std::string& key, const std::string& value) {
    write("c.toml", fmt::format("\xef\xbb\xbf# first\r\n\r\n{} = {}\r\n", key, value));
    return usage_error({"-f", "c.toml", "ls"});
  };
  const auto suggests = [](std::string_view name) {
    return AllOf(fails(125, "c.toml:3: "), HasSubstr(fmt::format("did you mean '{}'?", name)));
  };
  for (const OptionRow& row : option_table()) {
    const std::string name = row.name;
    EXPECT_THAT(error_for(name + name.back(), "1"), suggests(name));
    EXPECT_THAT(error_for(static_cast<char>(toupper(name[0])) + name.substr(1), "1"),
                suggests(name));
    EXPECT_THAT(error_for(name, row.type == OptionRow::Type::Text ? "true" : "'1'"),
                fails(125, "c.toml:3: " + name + " must be"));
    for (const std::string_view word : row.words) {
      EXPECT_THAT(error_for(name, fmt::format("'{}x'", word)), suggests(word));
    }
  }
}

}  // namespace
}  // namespace mvee
