#include "sql/grid/grid.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/limits.h"
#include "model/values/values.h"
#include "sql/limits.h"
#include "sql/syntax/source.h"

namespace lance_nd::sql {
namespace {

/// A block this long is worth ending, so that a gap between rows does not force a copy.
constexpr int64_t kWorthwhilePoints = 2'048;

/// Each input has its own copy of a block, so with more than this the blocks get shorter.
constexpr int64_t kInputsOfAFullBlock = 32;

int64_t CappedProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/// One variable in a batch of rows.
struct VariableCells {
  VariableCells(std::string_view name, const Datum& values, const Datum& names, const Datum& sizes)
      : name(name),
        values(values),
        names(names),
        sizes(sizes),
        name_items(this->names.Items()),
        size_items(this->sizes.Items()),
        gatherer(this->values.Items()),
        are_names_alike(names.is_array() && model::HasOneValue(*names.array())) {}

  /// Reads the shape of a row's cell, and checks that its values fill it.
  Status Load(int64_t row) {
    const auto [first_name, names_end] = names.Span(row);
    const auto [first_size, sizes_end] = sizes.Span(row);
    const auto [begin, end] = values.Span(row);
    start = gatherer.lazy() ? 0 : begin;
    const int64_t rank = sizes_end - first_size;
    bool valid = names_end - first_name == rank && rank <= limits::kRank;
    has_new_names = rank != std::ssize(dimensions);
    if (valid && has_new_names) dimensions.resize(rank);
    int64_t count = 1;
    for (int64_t i = 0; valid && i < rank; ++i) {
      auto& [dimension, size] = dimensions[i];
      if (has_new_names || (!are_names_alike && name_items.Text(first_name + i) != dimension)) {
        has_new_names = true;
        dimension = name_items.Text(first_name + i);
        const std::span earlier = std::span(dimensions).first(i);
        valid = std::ranges::count(earlier, dimension, &Dimension::name) == 0;
      }
      size = static_cast<int64_t>(size_items.Integer(first_size + i));
      valid &= size >= 0;
      count = CappedProduct(count, size);
    }
    const int64_t length = gatherer.lazy() ? gatherer.lazy()->length : end - begin;
    if (valid && (!has_values || count == length)) return Status::OK();
    return Error(ErrorKind::kInvalidTable, "the dimensions of {} do not describe its {} values",
                 name, end - begin);
  }

  std::string_view name;
  DatumView values, names, sizes, name_items, size_items;
  Gatherer gatherer;
  bool are_names_alike;
  bool spans = true;
  bool has_values = true;

  // For the current row.
  /// False if it does not span the grid, and has no value for its points.
  bool fits = true;
  int64_t start = 0;
  std::vector<Dimension> dimensions;
  /// Whether those are named otherwise than in the row before.
  bool has_new_names = true;
  /// For each dimension of the grid: its place among these, or their number.
  std::vector<size_t> places;
  /// The grid's dimensions as this variable sees them, innermost first, with neighbours merged
  /// where that makes longer runs.
  struct Axis {
    int64_t size;
    int64_t stride;
  };
  std::vector<Axis> axes;
  /// Its dimensions that follow another one of the grid, as a station does an observation.
  struct Follower {
    const std::vector<int64_t>* positions;
    /// Of the dimension that it follows: how many points one step passes, and its size.
    int64_t points_per_step, steps;
    int64_t stride;
  };
  std::vector<Follower> followers;

  size_t PlaceOf(std::string_view dimension) const {
    return std::ranges::find(dimensions, dimension, &Dimension::name) - dimensions.begin();
  }

  /// 0 if it does not vary along the dimension in that place.
  int64_t StrideAt(size_t place) const {
    if (place == dimensions.size() || dimensions[place].size <= 1) return 0;
    int64_t stride = 1;
    while (++place < dimensions.size()) stride *= dimensions[place].size;
    return stride;
  }
};

class Walker final : public GridWalker {
 public:
  Walker(const Grid& grid, const Batch& rows, Share share, Admit admit)
      : grid_(grid),
        share_(share),
        admit_(std::move(admit)),
        evaluation_(*rows.evaluation),
        num_rows_(rows.length),
        wanted_(rows.wanted) {}

  Status Load(const Batch& rows) {
    for (const Grid::Variable& variable : grid_.variables) {
      ARROW_ASSIGN_OR_RAISE(const Datum values, variable.values->Evaluate(rows));
      ARROW_ASSIGN_OR_RAISE(const Datum names, variable.dim_names->Evaluate(rows));
      ARROW_ASSIGN_OR_RAISE(const Datum sizes, variable.dim_sizes->Evaluate(rows));
      variables_.emplace_back(variable.name, values, names, sizes).spans = variable.spans;
      variables_.back().has_values = variable.at_point != nullptr;
      const auto lazy = evaluation_.lazy_values().find(variable.subject);
      if (lazy != evaluation_.lazy_values().end())
        variables_.back().gatherer.ReadFrom(lazy->second);
      if (grid_.variables.size() > 1) {
        block_points_ = std::min(block_points_, variables_.back().gatherer.MaxPoints());
      }
    }
    Holding holding(rows);
    for (const Grid::Repeated& repeated : grid_.repeated) {
      ARROW_ASSIGN_OR_RAISE(Datum values, repeated.in_row->Evaluate(rows));
      ARROW_RETURN_NOT_OK(holding.Add(*repeated.in_row, values));
      block_points_ =
          std::min(block_points_, repeated_.emplace_back(std::move(values)).MaxPoints());
    }
    int64_t inputs = 0;
    for (const NodePtr& input : grid_.PointInputs()) index_of_input_[input.get()] = inputs++;
    block_points_ = std::max<int64_t>(block_points_ / (1 + inputs / kInputsOfAFullBlock), 1);
    return Status::OK();
  }

  bool Walks(int64_t row) const override {
    return IsTrue(wanted_, row) && !std::ranges::binary_search(refused_, row);
  }

  Batch BatchOf(Block& block) override {
    block.values.fetch = [this, &block](const Node& input) {
      const size_t index = index_of_input_.at(&input);
      Gatherer& gatherer = index < variables_.size() ? variables_[index].gatherer
                                                     : repeated_[index - variables_.size()];
      const Runs& runs = block.runs[index];
      return gatherer.Collect(block.kept ? PickRuns(runs, *block.kept) : runs, block.length);
    };
    return {block.length, &block.values, Datum(true), &evaluation_, &block.segments, &grid_.site};
  }

  void SkipRestOfRow() override {
    if (next_point_ > 0) next_point_ = num_points_;
  }

  Result<Block> Next(int64_t end) override {
    ARROW_RETURN_NOT_OK(evaluation_.Poll());
    Block block{.runs = std::vector<Runs>(variables_.size() + repeated_.size())};
    while (block.length < block_points_) {
      if (next_point_ == num_points_) {
        if (row_ + 1 >= std::min(end, num_rows_)) break;
        next_point_ = num_points_ = 0;
        if (Walks(++row_)) {
          ARROW_RETURN_NOT_OK(StartRow());
        } else if (block.length >= kWorthwhilePoints) {
          break;
        }
        continue;
      }
      const int64_t room = std::min(num_points_ - next_point_, block_points_ - block.length);
      const int64_t length = PointsBeforeJump(room);
      auto runs = block.runs.begin();
      for (const VariableCells& variable : variables_) {
        variable.has_values ? AddRuns(variable, length, *runs++)
                            : AddRun(*runs++, {Run::kAbsent, length, 0});
      }
      for (; runs != block.runs.end(); ++runs) AddRun(*runs, {row_, length, 0});
      block.segments.push_back({row_, block.length, length});
      block.length += length;
      next_point_ += length;
      if (length < room) break;
    }
    return block;
  }

 private:
  /// A block ends where a variable in parts starts over, so that it needs only a window of that.
  int64_t PointsBeforeJump(int64_t most) const {
    for (const VariableCells& variable : variables_) {
      const int64_t run = variable.axes[0].size;
      if (variable.gatherer.lazy() && run >= kWorthwhilePoints)
        most = std::min(most, run - next_point_ % run);
    }
    return most;
  }

  /// The grid has the dimensions of the last variable of the highest rank, then all others.
  void NameDimensions() {
    dimensions_.clear();
    for (const VariableCells& variable : variables_) {
      if (variable.spans && variable.dimensions.size() >= dimensions_.size())
        dimensions_ = variable.dimensions;
    }
    spanned_ = dimensions_.size();
    for (const VariableCells& variable : variables_) {
      for (const Dimension& dimension : variable.dimensions) {
        if (variable.spans &&
            std::ranges::count(dimensions_, dimension.name, &Dimension::name) == 0)
          dimensions_.push_back(dimension);
      }
    }
    FindPlaces();
  }

  void FindPlaces() {
    for (VariableCells& variable : variables_) {
      variable.places.clear();
      for (const Dimension& dimension : dimensions_)
        variable.places.push_back(variable.PlaceOf(dimension.name));
    }
  }

  Status SizeDimensions() {
    for (size_t i = 0; i < dimensions_.size(); ++i) {
      int64_t known = 1;
      for (const VariableCells& variable : variables_) {
        if (!variable.spans || variable.places[i] == variable.dimensions.size()) continue;
        const int64_t size = variable.dimensions[variable.places[i]].size;
        if (known == 1) known = size;
        if (size == 1 || size == known) continue;
        return InvalidArgument("in one row, dimension {} has size {} in {} but {} elsewhere",
                               SqlName(dimensions_[i].name), size, variable.name, known);
      }
      dimensions_[i].size = known;
    }
    return Status::OK();
  }

  Status StartRow() {
    // Nearly always, only the sizes differ from those of the row before.
    bool has_new_names = std::exchange(must_name_dimensions_, false);
    for (VariableCells& variable : variables_) {
      ARROW_RETURN_NOT_OK(variable.Load(row_));
      has_new_names |= variable.has_new_names;
    }
    if (has_new_names) NameDimensions();
    ARROW_RETURN_NOT_OK(SizeDimensions());
    links_.clear();
    if (dimensions_.size() > spanned_) {
      ARROW_ASSIGN_OR_RAISE(const bool is_joined, JoinDimensions());
      if (!is_joined) return Status::OK();
    }
    if (admit_) {
      ARROW_ASSIGN_OR_RAISE(const bool is_admitted, admit_(row_, dimensions_));
      if (!is_admitted) return Status::OK();
    }
    int64_t count = 1;
    for (const Dimension& dimension : dimensions_) count = CappedProduct(count, dimension.size);
    const auto spans_all = [&](const VariableCells& variable) {
      return variable.gatherer.lazy() && variable.gatherer.lazy()->length == count;
    };
    if (count > kMaxGridPoints && std::ranges::none_of(variables_, spans_all))
      return TooManyPoints();
    num_points_ = count;
    if (share_.count > 1) {
      next_point_ = static_cast<int64_t>(Int128{count} * share_.index / share_.count);
      num_points_ = static_cast<int64_t>(Int128{count} * (share_.index + 1) / share_.count);
    }
    if (next_point_ == num_points_) return Status::OK();
    for (VariableCells& variable : variables_) {
      if (!variable.spans) ARROW_RETURN_NOT_OK(FitToGrid(variable));
    }
    for (VariableCells& variable : variables_) FindAxes(variable);
    return Status::OK();
  }

  /// Takes those out of the grid that follow another. False if the row is refused.
  Result<bool> JoinDimensions() {
    std::vector<std::string_view> names(dimensions_.size());
    std::ranges::transform(dimensions_, names.begin(), &Dimension::name);
    ARROW_ASSIGN_OR_RAISE(auto links, evaluation_.Join(row_, names, grid_.site));
    if (!links) {
      refused_.push_back(row_);
      return false;
    }
    links_ = std::move(*links);
    std::erase_if(dimensions_, [&](const Dimension& dimension) {
      return std::ranges::count(links_, dimension.name, &model::Link::dimension) > 0;
    });
    FindPlaces();
    must_name_dimensions_ = true;
    return true;
  }

  /// Links the dimensions of a variable that does not span the grid, where the row is ragged.
  Status FitToGrid(VariableCells& variable) {
    variable.fits = true;
    for (const auto& [name, size] : variable.dimensions) {
      const auto own = std::ranges::find(dimensions_, name, &Dimension::name);
      variable.fits &= size > 0 && (own == dimensions_.end() || size == 1 || size == own->size);
      if (own != dimensions_.end() || size <= 1) continue;
      ARROW_ASSIGN_OR_RAISE(const model::Dimensions* all, evaluation_.dimensions());
      for (const Dimension& along : dimensions_) {
        if (std::ranges::count(links_, name, &model::Link::dimension) > 0) break;
        auto links = all->Join(row_, {along.name, name}).ValueOr(std::vector<model::Link>());
        if (!links.empty() && links[0].dimension == name) links_.push_back(std::move(links[0]));
      }
    }
    return Status::OK();
  }

  Status TooManyPoints() const {
    std::string shape;
    for (const auto& [name, size] : dimensions_) {
      shape += fmt::format("{}{}={}", shape.empty() ? "" : ", ", SqlName(name), size);
    }
    return InvalidArgument(
        "in one row, the variables broadcast to ({}), which is more than {} points; ask about "
        "variables on different dimensions separately",
        Printable(shape), kMaxGridPoints);
  }

  void FindAxes(VariableCells& variable) const {
    variable.axes.clear();
    for (size_t i = dimensions_.size(); i-- > 0;) {
      const Dimension& dimension = dimensions_[i];
      if (dimension.size == 1) continue;
      const int64_t stride = variable.StrideAt(variable.places[i]);
      auto& axes = variable.axes;
      if (!axes.empty() && axes.back().size * axes.back().stride == stride) {
        axes.back().size *= dimension.size;
      } else {
        axes.push_back({dimension.size, stride});
      }
    }
    if (variable.axes.empty()) variable.axes.push_back({1, 1});
    variable.followers.clear();
    for (const model::Link& link : links_) {
      const size_t place = variable.PlaceOf(link.dimension);
      if (place == variable.dimensions.size()) continue;
      const auto along = std::ranges::find(dimensions_, link.along, &Dimension::name);
      int64_t points_per_step = 1;
      for (auto inner = along + 1; inner != dimensions_.end(); ++inner)
        points_per_step *= inner->size;
      variable.followers.push_back(
          {&link.positions, points_per_step, along->size, variable.StrideAt(place)});
    }
  }

  void AddRuns(const VariableCells& variable, int64_t length, Runs& runs) const {
    const auto [inner_size, inner_stride] = variable.axes[0];
    // The usual case needs no division.
    if (variable.axes.size() == 1 && variable.followers.empty() && variable.fits)
      return AddRun(runs, {variable.start + next_point_ * inner_stride, length, inner_stride});
    for (int64_t point = next_point_, end = point + length; point < end;) {
      int64_t start = variable.start;
      int64_t rest = point;
      for (const auto& [size, stride] : variable.axes) {
        start += rest % size * stride;
        rest /= size;
      }
      int64_t count = std::min(end - point, inner_size - point % inner_size);
      bool has_value = variable.fits;
      for (const auto& [positions, points_per_step, steps, stride] : variable.followers) {
        const int64_t step = point / points_per_step % steps;
        const int64_t position = step < std::ssize(*positions) ? (*positions)[step] : -1;
        has_value &= position >= 0;
        start += position * stride;
        count = std::min(count, points_per_step - point % points_per_step);
      }
      AddRun(runs, has_value ? Run{start, count, inner_stride} : Run{Run::kAbsent, count, 0});
      point += count;
    }
  }

  const Grid& grid_;
  const Share share_;
  const Admit admit_;
  Evaluation& evaluation_;
  int64_t num_rows_;
  DatumView wanted_;
  std::vector<int64_t> refused_;
  std::vector<VariableCells> variables_;
  std::vector<Gatherer> repeated_;
  std::unordered_map<const Node*, size_t> index_of_input_;
  int64_t block_points_ = grid_.block_points;

  int64_t row_ = -1;
  std::vector<Dimension> dimensions_;
  /// So many of those are of one variable.
  size_t spanned_ = 0;
  bool must_name_dimensions_ = true;
  std::vector<model::Link> links_;
  int64_t num_points_ = 0;
  int64_t next_point_ = 0;
};

}  // namespace

void Block::KeepOnly(Ranges points) {
  std::vector<Segment> some;
  auto range = points.begin();
  int64_t done = 0;
  for (const auto& [row, start, size] : segments) {
    int64_t count = 0;
    for (; range != points.end() && range->begin < start + size; ++range) {
      count += std::min(range->end, start + size) - std::max(range->begin, start);
      if (range->end > start + size) break;
    }
    if (count > 0) some.push_back({row, done, count});
    done += count;
  }
  length = done;
  segments = std::move(some);
  kept = std::move(points);
  values = {};
}

Nodes Grid::RowNodes() const {
  Nodes nodes;
  for (const Variable& variable : variables) {
    nodes.insert(nodes.end(), {variable.values, variable.dim_names, variable.dim_sizes});
  }
  for (const Repeated& each : repeated) nodes.push_back(each.in_row);
  return nodes;
}

Nodes Grid::PointInputs() const {
  Nodes nodes;
  for (const Variable& variable : variables) nodes.push_back(variable.at_point);
  for (const Repeated& each : repeated) nodes.push_back(each.at_point);
  return nodes;
}

std::vector<size_t> Grid::InputsOf(std::span<const NodePtr> nodes) const {
  std::unordered_set<const Node*> used;
  for (Nodes open(nodes.begin(), nodes.end()); !open.empty();) {
    const NodePtr node = std::move(open.back());
    open.pop_back();
    if (used.insert(node.get()).second)
      open.insert(open.end(), node->operands.begin(), node->operands.end());
  }
  const Nodes all = PointInputs();
  std::vector<size_t> inputs;
  for (size_t i = 0; i < all.size(); ++i) {
    if (used.contains(all[i].get())) inputs.push_back(i);
  }
  return inputs;
}

Result<std::unique_ptr<GridWalker>> GridWalker::Make(const Grid& grid, const Batch& rows,
                                                     Share share, Admit admit) {
  auto walker = std::make_unique<Walker>(grid, rows, share, std::move(admit));
  ARROW_RETURN_NOT_OK(walker->Load(rows));
  return walker;
}

}  // namespace lance_nd::sql
