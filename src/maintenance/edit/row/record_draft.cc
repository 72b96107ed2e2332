#include "maintenance/edit/row/record_draft.h"

#include <utility>

#include <arrow/scalar.h>
#include <nlohmann/json.hpp>

#include "model/record/record.h"
#include "model/values/record_summary.h"

namespace lance_nd::edit {

const netcdf::FileVariable* RecordDraft::Find(std::string_view name_in_row) const {
  for (const netcdf::FileVariable& variable : file.variables) {
    const bool is_plain = variable.group == 0 && variable.row_name.empty();
    if (is_plain ? variable.name == name_in_row : file.NameInRow(variable) == name_in_row)
      return &variable;
  }
  return nullptr;
}

netcdf::FileVariable* RecordDraft::Find(std::string_view name_in_row) {
  return const_cast<netcdf::FileVariable*>(std::as_const(*this).Find(name_in_row));
}

void RecordDraft::MakeRoomFor(netcdf::TypeId type) {
  const bool has_all_numbers = file.format == netcdf::Format::k64BitData;
  if (type > (has_all_numbers ? netcdf::kUInt64 : netcdf::kDouble))
    file.format = netcdf::Format::kNetcdf4;
}

Result<RecordState::Pointer> RecordState::After(const std::string& key, const Change& change) {
  if (const auto known = next_.find(key); known != next_.end()) return known->second;
  RecordDraft changed = draft_;
  ARROW_RETURN_NOT_OK(change(changed));
  return next_[key] = std::make_shared<RecordState>(std::move(changed));
}

const std::shared_ptr<arrow::StringScalar>& RecordState::text() {
  if (text_) return text_;
  std::string json = netcdf::WriteRecord(draft_.file);
  if (!draft_.xarray.empty()) json.insert(json.size() - 1, R"(,"xarray":)" + draft_.xarray);
  return text_ = std::make_shared<arrow::StringScalar>(std::move(json));
}

bool RecordState::is_plain() {
  if (!is_plain_) is_plain_ = model::ParseRecord(text()->view()).is_plain;
  return *is_plain_;
}

Result<RecordState::Pointer> RecordStates::Of(std::string_view text) {
  constexpr size_t kMostKept = 128;
  if (last_ != nullptr && last_->first == text) return last_->second;
  auto known = by_text_.find(std::string(text));
  if (known == by_text_.end()) {
    RecordDraft draft;
    ARROW_ASSIGN_OR_RAISE(draft.file, netcdf::ReadRecord(text));
    if (text.find(R"("xarray")") != std::string_view::npos) {
      const auto json = nlohmann::ordered_json::parse(text);
      if (json.contains("xarray")) draft.xarray = json["xarray"].dump();
    }
    if (by_text_.size() == kMostKept) by_text_.clear();
    known = by_text_.emplace(text, std::make_shared<RecordState>(std::move(draft))).first;
  }
  last_ = &*known;
  return known->second;
}

Result<const RecordDraft*> RowDraft::Record() {
  if (load_) {
    ARROW_ASSIGN_OR_RAISE(const std::string text, std::exchange(load_, nullptr)());
    if (!text.empty()) ARROW_RETURN_NOT_OK(states_.Of(text).Value(&first_));
    now_ = first_;
  }
  return now_ ? &now_->draft() : nullptr;
}

Status RowDraft::ChangeRecord(const std::string& key, const RecordState::Change& change) {
  ARROW_RETURN_NOT_OK(Record());
  if (!now_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(now_, now_->After(key, change));
  return Status::OK();
}

RecordState::Pointer RowDraft::NewRecord() const {
  return now_ == first_ || now_->text()->view() == first_->text()->view() ? nullptr : now_;
}

}  // namespace lance_nd::edit
