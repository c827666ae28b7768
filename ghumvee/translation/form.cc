#include "ghumvee/translation/form.h"

#include <cstddef>
#include <cstring>

namespace mvee::translation {
namespace {

using replication::Item;

void append(std::string& items, uint64_t argument, const Part& part) {
  static_assert(offsetof(Item, argument) == 1 && offsetof(Item, value) == sizeof(uint64_t));
  const std::array<uint64_t, 2> words{
      static_cast<uint64_t>(part.kind) | argument << 8,
      part.kind == Item::Kind::Bytes ? part.bytes.size() : part.value};
  items.append(reinterpret_cast<const char*>(words.data()), sizeof words).append(part.bytes);
  items.resize(replication::align_up(items.size(), sizeof(uint64_t)));
}

}  // namespace

Form Form::of(uint64_t number, std::string_view items) {
  Form form{number};
  for (Item item{}; items.size() >= sizeof item; items.remove_prefix(item.size())) {
    std::memcpy(&item, items.data(), sizeof item);
    const bool has_bytes = item.kind == Item::Kind::Bytes;
    if (item.kind > Item::Kind::Bytes || item.argument >= form.args.size() ||
        (has_bytes && item.value > items.size()) || item.size() > items.size()) {
      break;
    }
    form.args[item.argument].push_back(
        has_bytes ? Part{item.kind, 0, std::string(items.substr(sizeof item, item.value))}
                  : Part{item.kind, item.value});
  }
  return form;
}

std::string Form::items() const {
  std::string items;
  for (size_t index = 0; index < args.size(); ++index) {
    if (!args[index].empty()) append(items, index, args[index].front());
  }
  for (size_t index = 0; index < args.size(); ++index) {
    for (size_t part = 1; part < args[index].size(); ++part)
      append(items, index, args[index][part]);
  }
  return items;
}

}  // namespace mvee::translation
