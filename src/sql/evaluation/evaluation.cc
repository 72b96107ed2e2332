#include "sql/evaluation/evaluation.h"

namespace lance_nd::sql {

Status Evaluation::Add(const Note& note, RangeSpan rows) {
  if (rows.empty()) return Status::OK();
  if (notes_ == nullptr) {
    if (note.kind != Note::Kind::kRefused) return Status::OK();
    return note.site.Locate(InvalidArgument("{}", note.text));
  }
  AddNote(*notes_, note, rows);
  return Status::OK();
}

Result<const model::Dimensions*> Evaluation::dimensions() {
  if (!dimensions_) {
    ARROW_ASSIGN_OR_RAISE(const auto variables, all_variables_());
    ARROW_ASSIGN_OR_RAISE(dimensions_, model::Dimensions::Load(rows_, variables));
  }
  return &*dimensions_;
}

Result<std::optional<std::vector<model::Link>>> Evaluation::Join(
    int64_t row, const std::vector<std::string_view>& names, const Site& site) {
  ARROW_ASSIGN_OR_RAISE(const model::Dimensions* all, dimensions());
  auto links = all->Join(row, names);
  if (KindOf(links.status()) != ErrorKind::kInvalidArgument) {
    ARROW_RETURN_NOT_OK(links);
    return std::optional(links.MoveValueUnsafe());
  }
  ARROW_RETURN_NOT_OK(
      Add({.site = site, .text = links.status().message()}, Ranges{{row, row + 1}}));
  return std::nullopt;
}

}  // namespace lance_nd::sql
