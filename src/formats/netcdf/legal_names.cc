#include "formats/netcdf/legal_names.h"

#include <cctype>
#include <span>
#include <vector>

#include <netcdf.h>

#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

std::string Legal(std::string_view wanted, size_t most_bytes) {
  std::string name = ToUtf8(wanted);
  for (char& character : name) {
    if (character == '/' || std::iscntrl(static_cast<uint8_t>(character)) != 0) character = '_';
  }
  const auto first = static_cast<uint8_t>(name[0]);
  if (first < 0x80 && first != '_' && std::isalnum(first) == 0) name.insert(name.begin(), '_');
  name.resize(Clipped(name, most_bytes).size());
  if (name.back() == ' ') name.back() = '_';
  return name;
}

std::vector<std::string_view> AllNames(const File& file) {
  std::vector<std::string_view> names;
  const auto add = [&](const auto& items) {
    for (const auto& item : items) names.emplace_back(item.name);
  };
  add(std::span(file.groups).subspan(1));
  add(file.dims);
  add(file.types);
  add(file.variables);
  for (const Group& group : file.groups) add(group.attrs);
  for (const UserType& type : file.types) add(type.members);
  for (const FileVariable& variable : file.variables) add(variable.attrs);
  return names;
}

}  // namespace

LegalNames::LegalNames(const File& file) {
  constexpr size_t kRoomForANumber = 16;
  std::vector<std::string_view> illegal;
  UniqueNames unique;
  for (const std::string_view name : AllNames(file)) {
    if (Legal(name, NC_MAX_NAME) == name) {
      unique.Reserve(name);
    } else {
      illegal.push_back(name);
    }
  }
  for (const std::string_view name : illegal) {
    if (changed_.contains(name)) continue;
    changed_[name] = unique.Take(Legal(name, NC_MAX_NAME - kRoomForANumber));
  }
}

const char* LegalNames::Of(const std::string& name) const {
  const auto found = changed_.find(name);
  return (found == changed_.end() ? name : found->second).c_str();
}

}  // namespace lance_nd::netcdf
