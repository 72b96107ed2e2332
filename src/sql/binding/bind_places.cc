// The binder's part in `within` and `distance_km`.

#include <utility>

#include "sql/binding/binder.h"
#include "sql/functions/functions.h"
#include "sql/places/places.h"

namespace lance_nd::sql {
namespace {

/// The first letter of the direction in units such as `degrees_east` and `degree_N`, or 0.
char DirectionOfDegrees(std::string_view units) {
  for (const std::string_view start : {"degrees", "degree", "deg"}) {
    if (!units.starts_with(start)) continue;
    const size_t letter = units.find_first_not_of("_ ", start.size());
    return letter == std::string_view::npos ? '\0' : units[letter];
  }
  return '\0';
}

}  // namespace

Status Binder::CheckCoordinate(const Syntax& argument, bool is_longitude) {
  if (argument.kind != Syntax::Kind::kName) return Status::OK();
  const model::Units& units = scope_.FormOf(argument).units;
  const std::string lower = AsciiToLower(units.spelling);
  const char direction = DirectionOfDegrees(lower);
  if (lower.empty() || direction == (is_longitude ? 'e' : 'n')) return Status::OK();
  const std::string& name = scope_.SubjectOf(argument).spelling();
  if (direction == (is_longitude ? 'n' : 'e')) {
    return InvalidArgument("{} is in '{}', but the longitude comes first, and then the latitude",
                           name, Printable(units.spelling));
  }
  ARROW_ASSIGN_OR_RAISE(const auto relation, model::CompareUnits(units, {"degree"}));
  if (relation != model::UnitsRelation::kDifferent) return Status::OK();
  return InvalidArgument(
      "{0} is in '{1}', but a place is in degrees; convert an angle with "
      "in_units({0}, 'degrees_{2}')",
      name, Printable(units.spelling), is_longitude ? "east" : "north");
}

Result<std::shared_ptr<const Area>> Binder::AreaOf(const Syntax& literal) {
  std::shared_ptr<const Area>& area = areas_[&literal];
  if (area) return area;
  size_t place = 0;
  Result<std::vector<Polygon>> polygons = ParseWkt(literal.text, place);
  // The text starts after its quote.
  const Syntax fault{.offset = static_cast<uint32_t>(literal.offset + 1 + place)};
  ARROW_RETURN_NOT_OK(Fatal(polygons.status(), fault));
  return area = std::make_shared<const Area>(polygons.MoveValueUnsafe());
}

Result<NodePtr> Binder::BindPlace(const Syntax& syntax, Context context) {
  const bool is_within = syntax.text == "within";
  const std::vector<Syntax>& given = syntax.children;
  if (is_within ? given.size() != 3 || given[2].kind != Syntax::Kind::kString : given.size() != 4) {
    return Fatal(InvalidArgument("write it as {}", is_within ? "within(lon, lat, 'POLYGON((...))')"
                                                             : "distance_km(lon, lat, lon0, lat0)"),
                 syntax);
  }
  std::shared_ptr<const Area> area;
  if (is_within) ARROW_RETURN_NOT_OK(AreaOf(given[2]).Value(&area));
  context = context.Meeting(false);
  context.in_call = true;
  Nodes degrees;
  for (size_t i = 0; i < (is_within ? 2 : 4); ++i) {
    const bool is_name = given[i].kind == Syntax::Kind::kName;
    if (is_name && !context.grid && scope_.FormOf(given[i]).kind == Form::Kind::kVariable) {
      return InvalidArgument(
          "{} is a whole array in each row; ask about its points, as in "
          "nd_any({}(...){}) or nd_all(...)",
          scope_.SubjectOf(given[i]).spelling(), syntax.text, is_within ? "" : " < 100");
    }
    ARROW_RETURN_NOT_OK(CheckCoordinate(given[i], i % 2 == 0));
    // Of a plain name, that check has made sure of the units.
    ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(given[i], context.Meeting(!is_name)));
    if (value->family() == Family::kNull) value = NullConstant(arrow::float64());
    ARROW_ASSIGN_OR_RAISE(degrees.emplace_back(), AsNumber(value, syntax.text).Map(Shared));
  }
  if (!is_within) return Distance(std::move(degrees));
  return Within({degrees[0], degrees[1], degrees[0], degrees[1]}, std::move(area));
}

}  // namespace lance_nd::sql
