#include "model/values/subject.h"

#include <algorithm>
#include <cmath>

#include "model/values/variable_reader.h"

namespace lance_nd::model {
namespace {

class ShapeReader final : public PartReader {
 public:
  explicit ShapeReader(const Field& column)
      : form_{.kind = Form::Kind::kVariable, .position = column.position},
        dim_names_{column.path[0], std::string(kDimNames)},
        dim_sizes_{column.path[0], std::string(kDimSizes)} {}

  void AddColumns(Depth depth, std::vector<ColumnPath>& columns) const override {
    columns.push_back(dim_names_);
    if (depth == Depth::kValues) columns.push_back(dim_sizes_);
  }

  void AddLikelyForms(std::vector<Form>& forms) const override { forms.push_back(form_); }

  Status Read(Rows& rows, RangeSpan open, Depth depth, Parts& parts) const override {
    ARROW_ASSIGN_OR_RAISE(const Ranges having, rows.Having(dim_names_));
    Part part{form_, Intersection(having, open)};
    if (part.rows.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(part.dim_names, rows.Get(dim_names_));
    if (depth == Depth::kValues) {
      ARROW_ASSIGN_OR_RAISE(part.dim_sizes, rows.Get(dim_sizes_));
      if (!part.dim_sizes) return Corrupt("cells of '{}' lack their dimensions", dim_sizes_[0]);
      ARROW_ASSIGN_OR_RAISE(part.lazy, rows.Lazy(dim_sizes_[0]));
    }
    parts.push_back(std::move(part));
    return Status::OK();
  }

 private:
  const Form form_;
  const ColumnPath dim_names_, dim_sizes_;
};

}  // namespace

Result<Subject> Subject::Make(Names& names, const Reference& reference, Use use,
                              bool wants_bounds) {
  Subject subject;
  subject.spelling_ = reference.spelling;
  subject.use_ = use;
  Reference others = reference;
  others.fields.clear();
  for (const Field& field : reference.fields) {
    if (!field.is_variable() && !field.is_values()) {
      others.fields.push_back(field);
    } else if (use == Use::kPresence) {
      subject.sizes_.push_back({field.path[0], std::string(kDimSizes)});
    } else if (use == Use::kShape) {
      subject.readers_.push_back(std::make_shared<ShapeReader>(field));
      subject.is_variable_ = true;
    } else {
      const Field& column =
          field.is_variable()
              ? field
              : *std::ranges::find(reference.owners, field.path[0],
                                   [](const Field& owner) { return owner.path[0]; });
      ARROW_ASSIGN_OR_RAISE(subject.readers_.emplace_back(),
                            MakeVariableReader(names, column, use == Use::kTimes, wants_bounds));
      subject.is_variable_ = true;
      if (field.is_values()) subject.spelling_.resize(reference.spelling.rfind('.'));
    }
  }
  if (use == Use::kShape && !subject.is_variable_) return subject;
  if (!others.fields.empty() || reference.fields.empty() ||
      IsMovedByDecoding(reference.last_name)) {
    subject.is_both_ = subject.is_variable_ && !others.fields.empty();
    subject.readers_.push_back(MakeAttributeReader(names, others));
  }
  return subject;
}

bool Subject::has_stats() const { return std::ranges::any_of(LikelyForms(), &Form::has_bounds); }

void Subject::AddColumns(Depth depth, std::vector<ColumnPath>& columns) const {
  columns.insert(columns.end(), sizes_.begin(), sizes_.end());
  for (const auto& reader : readers_) reader->AddColumns(depth, columns);
}

std::vector<ColumnPath> Subject::ColumnsBehind() const {
  std::vector<ColumnPath> columns = {PlainPath(), RecordPath()};
  AddColumns(Depth::kValues, columns);
  for (const auto& reader : readers_) reader->AddColumnsOfOthers(columns);
  return columns;
}

std::vector<Form> Subject::LikelyForms() const {
  if (use_ == Use::kPresence) return {{Form::Kind::kValue, arrow::boolean()}};
  std::vector<Form> forms;
  for (const auto& reader : readers_) reader->AddLikelyForms(forms);
  if (forms.empty()) forms.emplace_back();
  return forms;
}

Result<Parts> Subject::Read(Rows& rows, Depth depth) const {
  Parts parts;
  Ranges open = Complement({}, rows.size());
  for (const auto& reader : readers_) {
    const size_t known = parts.size();
    ARROW_RETURN_NOT_OK(reader->Read(rows, open, depth, parts));
    for (size_t i = known; &reader != &readers_.back() && i < parts.size(); ++i) {
      open = Intersection(open, Complement(parts[i].rows, rows.size()));
    }
  }
  return use_ == Use::kPresence ? Presence(rows, parts) : parts;
}

Result<Parts> Subject::Presence(Rows& rows, const Parts& parts) const {
  Ranges present;
  for (const ColumnPath& path : sizes_) {
    ARROW_ASSIGN_OR_RAISE(const Ranges having, rows.Having(path));
    present = Union(present, having);
  }
  for (const Part& part : parts) {
    Ranges having = Intersection(part.rows, ValidPositions(*part.values));
    if (arrow::is_floating(part.form.type->id())) {
      const auto is_number = [&](int64_t row) { return !std::isnan(*NumberAt(*part.values, row)); };
      having = RowsWhere(having, is_number);
    }
    present = Union(present, having);
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr mask, MaskOf(present, rows.size()));
  return Parts{{LikelyForms()[0], Complement({}, rows.size()), std::move(mask)}};
}

}  // namespace lance_nd::model
