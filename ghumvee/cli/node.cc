#include "ghumvee/cli/node.h"

#include "ghumvee/base/error.h"
#include "ghumvee/cli/isa_limits.h"
#include "ghumvee/remote/node.h"

namespace mvee {

void node(const std::vector<std::string>& arguments) {
  const std::optional<NodeOptions> chosen = parse_node_options(arguments);
  if (!chosen) return;
  const auto adapt = [](Settings& settings) {
    Options options{settings};
    fit_to_isa(options);
    settings = options.settings;
  };
  Settings usual;
  adapt(usual);  // so that an unfit host fails now
  remote::serve_as_node(chosen->listen, chosen->key_file, adapt);
}

}  // namespace mvee
