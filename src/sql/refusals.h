#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "base/range.h"
#include "model/units.h"
#include "sql/syntax/source.h"

/// Whether a question is refused depends on all the rows that reach its terms. So evaluation only
/// takes notes, and a ledger judges them at the end.
namespace lance_nd::sql {

/// What a term has found in some rows.
struct Note {
  enum class Kind {
    /// It has no answer for them.
    kRefused,
    /// It takes a variable's values as plain numbers, and these are their units.
    kUnits,
    /// It names a date that is not Gregorian, and their calendar has it; or lacks it too.
    kDateHeld,
    kDateLacking,
  };

  Kind kind = Kind::kRefused;
  Site site;
  /// Why they are refused; the variable; the date.
  std::string text;
  model::Units units;
  /// A condition that is false for just such rows, if there is one.
  std::string guard;

  bool operator<(const Note& other) const {
    return std::tie(site.text_number, site.offset, kind, text, units) <
           std::tie(other.site.text_number, other.site.offset, other.kind, other.text, other.units);
  }
};

/// With the rows, as positions in a batch or a fragment.
using Notes = std::map<Note, Ranges>;

void AddNote(Notes& notes, const Note& note, RangeSpan rows);

/// A row, in one of the caller's sets of rows.
struct RowPlace {
  int64_t set = 0;
  int64_t row = 0;

  auto operator<=>(const RowPlace&) const = default;
};

struct RowName {
  /// For people.
  std::string label;
  /// A global attribute and its text, which tell the row from others. Empty if there is none.
  std::string key, value;
};

/// Adds up notes. Safe to share between threads.
class Ledger {
 public:
  using Namer = std::function<RowName(RowPlace)>;

  /// A reader that takes no expressions cannot convert units.
  enum class Advice { kConvertOrLeaveOut, kLeaveOut };

  explicit Ledger(Advice advice) : advice_(advice) {}
  Ledger() = default;

  /// Each row must come once.
  void Add(int64_t set, const Notes& notes);

  /// `InvalidArgument` if the question is refused. The message counts the rows, names one, and says
  /// how to leave them out.
  Status Judge(const Namer& name) const;

 private:
  struct Entry {
    /// Of the first row.
    Note note;
    int64_t count = 0;
    /// The first few, ascending.
    std::vector<RowPlace> places;
  };
  using Term = std::pair<uint32_t, uint32_t>;
  using Entries = std::map<std::pair<Note::Kind, model::Units>, Entry>;

  using Spellings = std::vector<const Entry*>;

  /// The units that are known, the most usual first.
  static Result<std::vector<Spellings>> GroupByMeaning(const Entries& entries);
  static Status Refuse(const Entry& entry, const Namer& name);
  Status JudgeUnits(const Entries& entries, const Namer& name) const;

  const Advice advice_ = Advice::kConvertOrLeaveOut;
  mutable std::mutex mutex_;
  std::map<Term, Entries> terms_;
};

}  // namespace lance_nd::sql
