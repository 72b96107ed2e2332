#include "table/versions/side_versions.h"

#include <nlohmann/json.hpp>

#include "store/percent_coding.h"
#include "table/features.h"

namespace lance_nd::table {
namespace {

constexpr std::string_view kBranchSuffix = ".json";

std::string RootOfBranch(std::string_view name) {
  return fmt::format("{}/{}/", kBranchRootFolder, name);
}

// For each base path that is the table or one of its branches, its folder in the table. Lance
// spells the table's own path as it was given, so only the end of a path says anything.
std::map<uint32_t, std::string> RootsOfBases(const Manifest& manifest) {
  constexpr uint32_t kBasePathField = 18;
  std::map<uint32_t, std::string> roots;
  for (proto::Reader reader(manifest.other); reader.Next(kBasePathField);) {
    const std::string_view base = reader.Text();
    const bool is_table = proto::IntegerField(base, 3) != 0;
    if (!is_table) continue;
    const std::string branch = RootOfBranch(proto::TextField(base, 2));
    const bool is_branch = fmt::format("{}/", proto::TextField(base, 4)).ends_with(branch);
    roots[static_cast<uint32_t>(proto::IntegerField(base, 1))] = is_branch ? branch : "";
  }
  return roots;
}

Status NameFilesFromRoot(const std::string& own_root, Manifest& manifest) {
  const auto roots = RootsOfBases(manifest);
  const auto settle = [&](Place& place) {
    if (!place.base_id) {
      place.root = own_root;
    } else if (const auto found = roots.find(*place.base_id); found != roots.end()) {
      place = {.root = found->second};
    }
  };
  for (Fragment& fragment : manifest.fragments) {
    for (DataFile& file : fragment.files) settle(file.place);
    if (fragment.deletions) settle(fragment.deletions->place);
  }
  return CheckWritable(manifest);
}

Result<Manifest> ReadSideManifest(store::Store& store, const std::string& root,
                                  const std::string& name, SchemaUse schema_use) {
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(store, name));
  ARROW_ASSIGN_OR_RAISE(Manifest manifest, ParseManifest(content.span(), schema_use));
  ARROW_RETURN_NOT_OK(proto::Parse("a base path", [&] {
    return root.empty() ? CheckWritable(manifest) : NameFilesFromRoot(root, manifest);
  }));
  return manifest;
}

}  // namespace

Result<std::map<std::string, uint64_t>> ReadBranches(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto files, store.List(kBranchFolder));
  std::map<std::string, uint64_t> branches;
  for (const std::string_view file : files) {
    if (!file.ends_with(kBranchSuffix)) continue;
    const std::string path = fmt::format("{}/{}", kBranchFolder, file);
    const auto content = store::ReadFile(store, path);
    if (store::IsNotFound(content.status())) continue;
    ARROW_RETURN_NOT_OK(content);
    auto branch = nlohmann::json::parse(AsText(content->span()), nullptr, false);
    if (!branch.is_object() || !branch["parentVersion"].is_number_unsigned()) {
      return Corrupt("{}/{} names no version", store.uri(), path);
    }
    branches[store::PercentDecode(file.substr(0, file.size() - kBranchSuffix.size()))] =
        branch["parentBranch"].is_null() ? branch["parentVersion"].get<uint64_t>() : 0;
  }
  return branches;
}

Status ForEachSideVersion(store::Store& store, const History& history, SchemaUse schema_use,
                          const std::function<Status(SideVersion)>& visit) {
  const auto visit_file = [&](const std::string& label, const std::string& root,
                              const std::string& name) -> Status {
    auto manifest = ReadSideManifest(store, root, name, schema_use);
    if (store::IsNotFound(manifest.status())) return Status::OK();
    ARROW_RETURN_NOT_OK(At(fmt::format("{}/{}", store.uri(), name), manifest.status()));
    return visit({label, manifest.MoveValueUnsafe()});
  };
  for (const std::string& name : history.detached()) {
    ARROW_RETURN_NOT_OK(visit_file("the detached version " + name, "", name));
  }
  ARROW_ASSIGN_OR_RAISE(const auto branches, ReadBranches(store));
  for (const auto& [branch, start] : branches) {
    const std::string root = RootOfBranch(branch);
    ARROW_ASSIGN_OR_RAISE(const auto names, store.List(root + kVersionFolder));
    for (const std::string& name : names) {
      if (!name.ends_with(kManifestSuffix)) continue;
      ARROW_RETURN_NOT_OK(visit_file(fmt::format("the branch '{}'", branch), root,
                                     fmt::format("{}{}/{}", root, kVersionFolder, name)));
    }
  }
  return Status::OK();
}

}  // namespace lance_nd::table
