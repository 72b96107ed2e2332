#include "table/new_files.h"

#include "base/random.h"
#include "file/container.h"

namespace lance_nd::table {

NewFiles::~NewFiles() {
  // What cannot be removed now is in no version, and a cleanup will find it.
  if (!names_.empty()) ARROW_UNUSED(store_->Remove({names_.begin(), names_.end()}));
  store_->RemoveUnusedFolders();
}

Result<std::unique_ptr<store::OutputFile>> NewFiles::Create(const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(auto output, store_->Create(name));
  const std::scoped_lock lock(mutex_);
  names_.insert(name);
  return output;
}

Status NewFiles::Write(const std::string& name, ByteSpan content) {
  ARROW_ASSIGN_OR_RAISE(auto output, Create(name));
  ARROW_RETURN_NOT_OK(output->Append(content));
  return output->Finish();
}

Status NewFiles::CheckStillThere(const Manifest& manifest) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : FileNames(manifest)) {
    if (!names_.contains(name)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto info, store_->Stat(name));
    if (!info) {
      return Error(ErrorKind::kCommitConflict,
                   "{}/{} was removed before it could be committed; nothing has changed, try again",
                   store_->uri(), name);
    }
  }
  return Status::OK();
}

void NewFiles::HandOver(const Manifest& manifest) {
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : FileNames(manifest)) names_.erase(name);
}

Result<NewDataFile> NewDataFile::Create(NewFiles& files, int minor_version, size_t memory_budget) {
  NewDataFile file;
  file.description_ = {.path = RandomUuid() + ".lance",
                       .major_version = file::kMajorVersion,
                       .minor_version = minor_version};
  ARROW_ASSIGN_OR_RAISE(auto output, files.Create(file.description_.name()));
  file.writer_ =
      std::make_unique<file::FileWriter>(std::move(output), minor_version, memory_budget);
  return file;
}

Result<DataFile> NewDataFile::Finish(const file::Schema& schema,
                                     std::span<file::FileWriter::Column* const> columns,
                                     int64_t rows) {
  ARROW_ASSIGN_OR_RAISE(description_.size, writer_->Finish(schema, columns, rows));
  for (const file::Field& field : schema.fields) {
    file::ForEachLeaf(field, [&](const file::Field& leaf) {
      description_.columns.push_back(static_cast<int32_t>(description_.fields.size()));
      description_.fields.push_back(leaf.id);
    });
  }
  return description_;
}

std::vector<std::string> FileNames(const Manifest& manifest) {
  std::vector<std::string> names;
  for (const Fragment& fragment : manifest.fragments) {
    for (std::string& name : fragment.FileNames()) names.push_back(std::move(name));
  }
  if (!manifest.transaction_file.empty()) {
    names.push_back("_transactions/" + manifest.transaction_file);
  }
  return names;
}

}  // namespace lance_nd::table
