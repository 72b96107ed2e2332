// Writes three profiles to a new table, then deletes one, compacts and cleans up.

#include <chrono>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <arrow/array/builder_primitive.h>
#include <arrow/scalar.h>
#include <lance_nd/lance_nd.h>

namespace {

arrow::Result<lance_nd::Dataset> MakeProfile(const std::string& id) {
  const std::vector<double> temperatures = {18.5, 12.25, 4.0};
  arrow::DoubleBuilder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues(temperatures));
  ARROW_ASSIGN_OR_RAISE(auto values, builder.Finish());

  lance_nd::Dataset profile;
  profile.attrs.push_back({"id", std::make_shared<arrow::StringScalar>(id)});
  profile.variables.push_back(
      {.name = "TEMP", .dims = {"depth"}, .shape = {values->length()}, .values = values});
  return profile;
}

arrow::Status WriteProfiles(const std::string& uri) {
  ARROW_ASSIGN_OR_RAISE(auto writer, lance_nd::Writer::Open(uri));
  for (const char* id : {"a", "b", "c"}) {
    ARROW_ASSIGN_OR_RAISE(auto profile, MakeProfile(id));
    ARROW_RETURN_NOT_OK(writer.Write(profile));
  }
  return writer.Finish().status();
}

arrow::Status Maintain(const std::string& uri) {
  ARROW_ASSIGN_OR_RAISE(auto table, lance_nd::Table::Open(uri));
  ARROW_ASSIGN_OR_RAISE(auto deleted, lance_nd::Delete(table, "__global_attrs__.id = 'a'"));
  ARROW_ASSIGN_OR_RAISE(auto compacted, lance_nd::Compact(table, lance_nd::CompactOptions{}));
  ARROW_ASSIGN_OR_RAISE(auto cleaned, lance_nd::CleanupOldVersions(table, std::chrono::days{7}));

  std::cout << "rows deleted: " << deleted.rows_deleted << '\n'
            << "fragments rewritten: " << compacted.fragments_removed << '\n'
            << "versions removed: " << cleaned.old_versions << '\n'
            << "rows left: " << table.num_rows() << '\n';
  return arrow::Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: consumer NEW_TABLE\n";
    return 2;
  }
  arrow::Status status = WriteProfiles(argv[1]);
  if (status.ok()) status = Maintain(argv[1]);
  if (status.ok()) return 0;
  std::cerr << status.message() << '\n';
  return 1;
}
