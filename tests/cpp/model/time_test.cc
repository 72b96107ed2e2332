#include <random>

#include "model/time/date_text.h"
#include "model/time/time_units.h"
#include "testing.h"

namespace lance_nd::model {
namespace {

/// The time that the number 1 stands for, or why there is none.
std::string StepOne(std::string_view units, std::string_view calendar = "") {
  const Result<TimeUnits> parsed = ParseTimeUnits(units, calendar);
  if (!parsed.ok()) return parsed.status().message();
  return FormatCivil(ToCivil(parsed->calendar, parsed->epoch_ns + parsed->step_ns));
}

TEST(Calendars, CountEachDayOnceAndInOrder) {
  std::mt19937 random(1);
  for (int i = 0; i <= static_cast<int>(Calendar::kAnyDate); ++i) {
    const auto calendar = static_cast<Calendar>(i);
    for (int round = 0; round < 5'000; ++round) {
      const int64_t reach = round % 2 == 0 ? 1'000'000 : 20'000'000;
      const int64_t day = static_cast<int64_t>(random() % (2 * reach)) - reach;
      const Date date = DateOf(calendar, day);
      ASSERT_EQ(DayNumber(calendar, date), day) << CalendarName(calendar);
      ASSERT_LT(DayNumber(Calendar::kAnyDate, date),
                DayNumber(Calendar::kAnyDate, DateOf(calendar, day + 1)));
    }
  }
}

TEST(Calendars, HaveTheirOwnDates) {
  EXPECT_EQ(StepOne("days since 1900-02-28"), "1900-03-01T00:00:00");
  EXPECT_EQ(StepOne("days since 1900-02-28", "julian"), "1900-02-29T00:00:00");
  EXPECT_EQ(StepOne("days since 2000-02-28", "365_day"), "2000-03-01T00:00:00");
  EXPECT_EQ(StepOne("days since 2001-02-28", "All_Leap "), "2001-02-29T00:00:00");
  EXPECT_EQ(StepOne("days since 2001-02-29", "360 days"), "2001-02-30T00:00:00");
  EXPECT_EQ(StepOne("days since 1582-10-04", "Gregorian"), "1582-10-15T00:00:00");
  EXPECT_EQ(StepOne("days since 1582-10-04", "proleptic_gregorian"), "1582-10-05T00:00:00");
}

TEST(Calendars, EndAMonthOnItsLastDay) {
  for (const auto& [calendar, last] : {std::pair(Calendar::kStandard, "2023-02-28"),
                                       {Calendar::kAllLeap, "2023-02-29"},
                                       {Calendar::k360Day, "2023-02-30"}}) {
    const Int128 start = Int128{*DayNumber(calendar, {2024, 3, 30})} * kNanosPerDay;
    EXPECT_EQ(FormatDate(ToCivil(calendar, AddMonths(calendar, start, -13)).date), last);
  }
}

TEST(TimeUnits, AreReadInEverySpellingWithOneMeaning) {
  for (const char* units :
       {"hours since 2019-01-01 06:00:00", "Hours Since 2019-1-1 6:0:0.0",
        " hr  since 2019-01-01T06Z ", "h since 2019/01/01 06:00 UTC",
        "hour since 2019-01-01_06:00:00", "hours after 20190101 0600",
        "hours since 2019-01-01 06:00:00 0:00", "hours since 2019-01-01 00:00:00 -6:00",
        "hours since 01-JAN-2019 06:00", "60 minutes since 2019-01-01 07:30+0130"}) {
    EXPECT_EQ(StepOne(units), "2019-01-01T07:00:00") << units;
    EXPECT_TRUE(LooksLikeTimeUnits(units)) << units;
  }
  EXPECT_EQ(StepOne("weeks since 2000-01"), "2000-01-08T00:00:00");
  EXPECT_EQ(StepOne("days since 1850", "noleap"), "1850-01-02T00:00:00");
  EXPECT_EQ(StepOne("months since 1960-01-01", "360"), "1960-02-01T00:00:00");
}

TEST(TimeUnits, AreRefusedWithTheCause) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"months since 2000-01-01", "", "no fixed length"},
      {"days since 01/03/2000", "", "the day or the month first"},
      {"days since 2000-01-01 00:00 6:00", "", "east or west"},
      {"days since 2000-02-30", "noleap", "no such day"},
      {"days since 2000-01-01", "lunar", "'lunar' is unknown"}};
  for (const auto& [units, calendar, cause] : cases) {
    EXPECT_TRUE(Fails(ParseTimeUnits(units, calendar), ErrorKind::kInvalidArgument, cause));
  }
  for (const char* units : {"days", "days since launch", "mm since 1993", "m from 0"}) {
    EXPECT_FALSE(LooksLikeTimeUnits(units)) << units;
  }
}

TEST(DateText, TellsPeriodsFromMoments) {
  EXPECT_EQ(ParseDateText("2024").span, DateText::Span::kYear);
  for (const char* text : {"2024-03", "2024/3", "March 2024", "03/2024"}) {
    const DateText month = ParseDateText(text);
    EXPECT_EQ(month.span, DateText::Span::kMonth) << text;
    EXPECT_EQ(FormatDate(month.date), "2024-03-01") << text;
  }
  for (const char* text :
       {"", "2024-13", "2024-04-31", "2024.5", "2024-03-01 25:00", "2024-03-01 x"}) {
    EXPECT_EQ(ParseDateText(text).fault, DateText::Fault::kNoDate) << text;
  }
}

}  // namespace
}  // namespace lance_nd::model
