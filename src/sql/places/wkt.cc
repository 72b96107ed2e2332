#include "sql/places/wkt.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "base/user_text.h"
#include "sql/limits.h"

namespace lance_nd::sql {
namespace {

constexpr std::string_view kBoxForm =
    "POLYGON((west south, east south, east north, west north, west south))";
/// Degrees. A sum of longitudes is off by less.
constexpr double kRounding = 1e-9;

/// Positive if the ring runs anticlockwise.
double TwiceTheArea(const Ring& ring) {
  double area = 0;
  for (size_t i = 1; i + 1 < ring.size(); ++i) {
    area += (ring[i].lon - ring[0].lon) * (ring[i + 1].lat - ring[0].lat) -
            (ring[i + 1].lon - ring[0].lon) * (ring[i].lat - ring[0].lat);
  }
  return area;
}

double WidthOf(const Ring& ring) {
  const auto [west, east] = std::ranges::minmax(ring, {}, &LonLat::lon);
  return east.lon - west.lon;
}

/// Whether the edge that ends at this corner is shorter the other way round the globe. One from
/// -180 to 180 goes all round if it joins the sides of a band or of a cap.
bool Jumps(const Ring& ring, size_t corner) {
  const double step = std::abs(ring[corner].lon - ring[corner - 1].lon);
  if (std::abs(step - 360) > kRounding) return step > 180 + kRounding;
  const LonLat& before = ring[corner >= 2 ? corner - 2 : ring.size() - 2];
  const LonLat& after = ring[corner + 1 < ring.size() ? corner + 1 : 1];
  return before.lon != ring[corner - 1].lon && after.lon != ring[corner].lon;
}

/// Programs that make a box from its bounds start it in the west, and some go clockwise.
bool IsBoxFromTheWest(const Ring& ring) {
  constexpr size_t kCornersOfBox = 5;
  return ring.size() == kCornersOfBox &&
         ring[0].lon == std::ranges::min(ring, {}, &LonLat::lon).lon;
}

/// The ring in which each edge goes the short way round.
Ring Unwrapped(const Ring& ring) {
  Ring result = ring;
  double shift = 0;
  for (size_t i = 1; i < ring.size(); ++i) {
    if (Jumps(ring, i)) shift -= 360 * std::round((ring[i].lon - ring[i - 1].lon) / 360);
    result[i].lon += shift;
  }
  return result;
}

class WktParser {
 public:
  WktParser(std::string_view text, size_t& place) : text_(text), at_(place) {}

  Result<std::vector<Polygon>> Run() {
    at_ = 0;
    if (AcceptWord("srid") && !(Accept('=') && AcceptWord("4326") && Accept(';')))
      return InvalidArgument(
          "an area is in degrees of longitude and latitude, which is SRID=4326;");
    const bool is_multiple = AcceptWord("multipolygon");
    if (!is_multiple && !AcceptWord("polygon")) return RefuseKind();
    has_more_numbers_ = AcceptWord("z") || AcceptWord("m") || AcceptWord("zm");
    if (AsciiToLower(NextWord()) == "empty")
      return InvalidArgument("this area is empty; write a box as {}", kBoxForm);
    std::vector<Polygon> polygons;
    if (is_multiple) ARROW_RETURN_NOT_OK(Expect('('));
    do {
      ARROW_ASSIGN_OR_RAISE(polygons.emplace_back(), ReadPolygon());
    } while (is_multiple && Accept(','));
    if (is_multiple) ARROW_RETURN_NOT_OK(Expect(')'));
    SkipBlanks();
    if (at_ < text_.size()) return Unexpected("the end of the area");
    return polygons;
  }

 private:
  static bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  void SkipBlanks() {
    while (at_ < text_.size() && IsBlank(text_[at_])) ++at_;
  }

  /// A keyword or a number.
  std::string_view NextWord() {
    SkipBlanks();
    size_t end = at_;
    while (end < text_.size() && (IsLetterOrDigit(text_[end]) || text_[end] == '.' ||
                                  text_[end] == '-' || text_[end] == '+')) {
      ++end;
    }
    return text_.substr(at_, end - at_);
  }

  bool AcceptWord(std::string_view word) {
    const bool found = AsciiToLower(NextWord()) == word;
    if (found) at_ += word.size();
    return found;
  }

  bool Accept(char symbol) {
    SkipBlanks();
    const bool found = at_ < text_.size() && text_[at_] == symbol;
    if (found) ++at_;
    return found;
  }

  Status Expect(char symbol) {
    return Accept(symbol) ? Status::OK() : Unexpected(fmt::format("'{}'", symbol));
  }

  Status Unexpected(std::string_view expected) {
    std::string_view found = NextWord();
    const std::string_view rest = text_.substr(at_);
    if (found.empty() && !rest.empty())
      found = rest.substr(0, std::max<size_t>(CharacterSize(rest), 1));
    return InvalidArgument("bad WKT: expected {}, found {}; write a box as {}", expected,
                           found.empty() ? "the end" : "'" + Printable(found) + "'", kBoxForm);
  }

  Status RefuseKind() {
    if (AsciiToLower(NextWord()) != "point") return Unexpected("POLYGON or MULTIPOLYGON");
    return InvalidArgument(
        "a POINT is no area; write a POLYGON, or a circle as distance_km(lon, lat, lon0, lat0) < "
        "100");
  }

  std::optional<double> AcceptNumber() {
    const std::string_view word = NextWord();
    const auto number = ParseNumber<double>(word.substr(word.starts_with('+') ? 1 : 0));
    if (!number || !std::isfinite(*number)) return std::nullopt;
    at_ += word.size();
    return number;
  }

  Result<LonLat> ReadCorner() {
    SkipBlanks();
    const size_t start = at_;
    if (++corners_ > kMaxAreaCorners)
      return InvalidArgument("the area has more than {} corners; simplify it", kMaxAreaCorners);
    const std::optional<double> lon = AcceptNumber();
    const std::optional<double> lat = lon ? AcceptNumber() : std::nullopt;
    if (!lat) return Unexpected(lon ? "a blank and a latitude" : "a longitude");
    // A height or a measure makes no difference. Unannounced, it is more likely a lost comma.
    if (has_more_numbers_ && AcceptNumber()) AcceptNumber();
    if (std::abs(*lat) <= 90 && *lon >= kLeastLongitude && *lon <= kGreatestLongitude)
      return LonLat{*lon, *lat};
    at_ = start;
    if (std::abs(*lat) > 90 && std::abs(*lat) <= 360 && std::abs(*lon) <= 90) {
      return InvalidArgument("{1} is no latitude; the longitude comes first, as in {1} {0}", *lon,
                             *lat);
    }
    return InvalidArgument(
        "{} {} is no position; write a longitude from {} to {}, and a latitude from -90 to 90",
        *lon, *lat, kLeastLongitude, kGreatestLongitude);
  }

  Result<Polygon> ReadPolygon() {
    Polygon polygon;
    ARROW_RETURN_NOT_OK(Expect('('));
    do {
      ARROW_ASSIGN_OR_RAISE(Ring ring, ReadRing(polygon.empty()));
      polygon.push_back(std::move(ring));
    } while (Accept(','));
    ARROW_RETURN_NOT_OK(Expect(')'));
    return polygon;
  }

  Result<Ring> ReadRing(bool is_outline) {
    ARROW_RETURN_NOT_OK(Expect('('));
    const size_t start = at_;
    Ring ring;
    do {
      ARROW_ASSIGN_OR_RAISE(const LonLat corner, ReadCorner());
      if (ring.empty() || corner != ring.back()) ring.push_back(corner);
    } while (Accept(','));
    if (!text_.substr(at_).starts_with(')')) return Unexpected("',' or ')'");
    if (ring.back() != ring[0]) {
      return InvalidArgument(
          "bad WKT: a ring must end where it starts; to close it, add \", {} {}\"", ring[0].lon,
          ring[0].lat);
    }
    const size_t end = std::exchange(at_, start);
    ARROW_ASSIGN_OR_RAISE(ring, Interpret(ring, is_outline));
    if (is_outline) outline_width_ = WidthOf(ring);
    at_ = end + 1;
    return ring;
  }

  /// Some programs take each edge the short way round the globe, and others as its numbers say,
  /// with an outline that runs anticlockwise. A ring is refused if each would make another area.
  Result<Ring> Interpret(const Ring& written, bool is_outline) const {
    Ring ring = Unwrapped(written);
    if (ring.back() != ring[0] || WidthOf(ring) > 360 + kRounding) {
      return InvalidArgument(
          "this ring goes round the globe; keep each edge under 180 degrees of longitude, and "
          "write "
          "a cap as POLYGON((-180 60, 180 60, 180 90, -180 90, -180 60))");
    }
    const double area = TwiceTheArea(ring);
    if (area == 0) {
      return InvalidArgument("this ring encloses nothing, or crosses itself; write a box as {}",
                             kBoxForm);
    }
    const bool means_short_way =
        is_outline ? area > 0 && !IsBoxFromTheWest(written) : WidthOf(written) > outline_width_;
    if (ring == written || means_short_way) return ring;
    const auto [west, east] = std::ranges::minmax(written, {}, &LonLat::lon);
    return InvalidArgument(
        "this ring has an edge of more than 180 degrees, so it could lie either way round the "
        "globe. For the area from {0} eastwards to {1}, add a corner in the middle of each long "
        "edge. For the area from {1} eastwards, write {2} in the place of {0}, and so on",
        west.lon, east.lon, west.lon + 360);
  }

  const std::string_view text_;
  size_t& at_;
  bool has_more_numbers_ = false;
  size_t corners_ = 0;
  double outline_width_ = 0;
};

}  // namespace

Result<std::vector<Polygon>> ParseWkt(std::string_view text, size_t& place) {
  return WktParser(text, place).Run();
}

}  // namespace lance_nd::sql
