#include "pkg/controller/workloads/cronjob/schedule.h"

#include <algorithm>
#include <array>
#include <utility>

#include "pkg/base/strings.h"
#include "pkg/base/time.h"

namespace skiff::controller::cronjob {
namespace {

namespace chrono = std::chrono;
using LocalMinute = chrono::local_time<chrono::minutes>;

struct Field {
  Schedule::Values Schedule::* values;
  std::string_view title;
  std::int64_t min;
  std::int64_t max;
  std::string_view names;  // Of the values from `min` on.
};

constexpr auto kFields = std::to_array<Field>({
    {&Schedule::minutes, "minute", 0, 59, ""},
    {&Schedule::hours, "hour", 0, 23, ""},
    {&Schedule::days, "day of the month", 1, 31, ""},
    {&Schedule::months, "month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
    {&Schedule::weekdays, "day of the week", 0, 6, "sun mon tue wed thu fri sat"},
});

constexpr auto kDescriptors = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
});

// Unicode's property White_Space.
constexpr auto kSpaces = std::to_array<std::string_view>(
    {" ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\u0085", "\u00a0", "\u1680",
     "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008",
     "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"});

std::vector<std::string> Words(std::string_view text) {
  std::vector<std::string> words(1);
  while (!text.empty()) {
    const auto* space = std::ranges::find_if(
        kSpaces, [&](std::string_view each) { return text.starts_with(each); });
    if (space == kSpaces.end()) {
      words.back() += text.front();
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
    text.remove_prefix(space == kSpaces.end() ? 1 : space->size());
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// -1, which is in no range, for anything else.
std::int64_t NumberOf(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  return text.starts_with('-') ? -1 : ParseNumber<std::int64_t>(text).value_or(-1);
}

std::int64_t ValueOf(std::string_view text, const Field& field) {
  const std::vector<std::string_view> names = Split(field.names, ' ');
  const auto name = std::ranges::find(names, ToLower(text));
  return name == names.end() ? NumberOf(text) : field.min + (name - names.begin());
}

// Adds the term's values, and says whether it is a star without gaps.
Result<bool> AddTerm(std::string_view term, const Field& field, Schedule::Values& values) {
  const size_t slash = term.find('/');
  const std::string_view range = term.substr(0, slash);
  const size_t hyphen = range.find('-');
  const std::string_view first = range.substr(0, hyphen);
  const bool star = first == "*" || first == "?";
  const bool stepped = slash != std::string_view::npos;

  const std::int64_t step = stepped ? NumberOf(term.substr(slash + 1)) : 1;
  const std::int64_t from = star ? field.min : ValueOf(first, field);
  std::int64_t to = star || stepped ? field.max : from;
  if (!star && hyphen != std::string_view::npos) to = ValueOf(range.substr(hyphen + 1), field);

  if (step < 1) return Invalid(StrCat("the step of \"", term, "\" is not a positive number"));
  if (from < field.min || from > to || to > field.max) {
    return Invalid(StrCat('"', term, "\" is no ", field.title, " from ", field.min, " to ",
                          field.max, ", nor a rising range of them"));
  }
  for (std::int64_t value = from; value <= to; value += std::min(step, field.max + 1)) {
    values.set(static_cast<size_t>(value));
  }
  return star && step == 1;
}

Result<Schedule> ParseFields(std::string_view text, Zone zone) {
  const std::vector<std::string> words = Words(text);
  if (words.size() != kFields.size()) {
    return Invalid(StrCat("expected exactly 5 fields, found ", words.size()));
  }
  Schedule schedule{.zone = zone, .either_day = true};
  for (size_t i = 0; i < kFields.size(); ++i) {
    const Field& field = kFields[i];
    const bool of_days = field.values == &Schedule::days || field.values == &Schedule::weekdays;
    for (const std::string_view term : Split(words[i], ',')) {
      if (term.empty()) continue;
      const Result<bool> open = AddTerm(term, field, schedule.*field.values);
      if (!open) return open.error();
      if (*open && of_days) schedule.either_day = false;
    }
  }
  return schedule;
}

bool HasDate(const Schedule& schedule, chrono::local_days day) {
  const chrono::year_month_day date(day);
  const bool by_number = schedule.days[static_cast<unsigned>(date.day())];
  const bool by_weekday = schedule.weekdays[chrono::weekday(day).c_encoding()];
  return schedule.months[static_cast<unsigned>(date.month())] &&
         (schedule.either_day ? by_number || by_weekday : by_number && by_weekday);
}

// The first matching minute from `from` on, of a clock that never changes. `end` if there is none.
LocalMinute FirstMatch(const Schedule& schedule, LocalMinute from, chrono::local_days end) {
  if (schedule.minutes.none() || schedule.hours.none()) return end;
  while (from < end) {
    const auto day = chrono::floor<chrono::days>(from);
    const auto minute = static_cast<size_t>((from - day).count());
    if (!HasDate(schedule, day)) {
      from = day + chrono::days(1);
    } else if (!schedule.hours[minute / 60]) {
      from = chrono::floor<chrono::hours>(from) + 1h;
    } else if (!schedule.minutes[minute % 60]) {
      from += 1min;
    } else {
      return from;
    }
  }
  return end;
}

}  // namespace

Result<Schedule> Schedule::Parse(std::string_view text, Zone zone) {
  std::string rest;
  if (text.starts_with("TZ=") || text.starts_with("CRON_TZ=")) {
    text.remove_prefix(text.find('=') + 1);
    const std::string_view name = text.substr(0, text.find(' '));
    const std::optional<Zone> named = name == "Local" ? Zone::OfProcess() : Zone::Named(name);
    if (!named) return Invalid(StrCat("unknown time zone ", name));
    zone = *named;
    text = rest = Join(Words(text.substr(name.size())), " ");
  }
  if (!text.starts_with('@')) return ParseFields(text, zone);
  for (const auto& [descriptor, fields] : kDescriptors) {
    if (text == descriptor) return ParseFields(fields, zone);
  }
  constexpr std::string_view kEvery = "@every ";
  if (!text.starts_with(kEvery)) return Invalid(StrCat("unknown descriptor ", text));
  const std::optional<Duration> interval = ParseDuration(text.substr(kEvery.size()));
  if (!interval) return Invalid("@every needs a duration such as 1h30m, of at most 100 years");
  return Schedule{.every = std::max(chrono::floor<chrono::seconds>(*interval), 1s)};
}

std::optional<Second> Schedule::Next(Second time) const {
  if (every) return time + *every;
  const auto shown = [](Second instant, const Zone::Span& span) {
    return chrono::local_seconds(instant.time_since_epoch() + span.offset);
  };
  const chrono::year_month_day date(chrono::floor<chrono::days>(shown(time, zone.SpanFrom(time))));
  const chrono::local_days end((date.year() + chrono::years(6)) / 1 / 1);

  // Span by span, since a change of the clocks skips minutes or shows them again.
  Second from = time + 1s;
  std::optional<chrono::seconds> offset;
  LocalMinute match;
  for (;;) {
    const Zone::Span span = zone.SpanFrom(from);
    if (shown(from, span) >= end) return std::nullopt;
    if (std::exchange(offset, span.offset) != span.offset) {
      match = FirstMatch(*this, chrono::ceil<chrono::minutes>(shown(from, span)), end);
    }
    const Second start(match.time_since_epoch() - span.offset);
    if (start < span.end) return match < end ? std::optional(start) : std::nullopt;
    from = span.end;
  }
}

}  // namespace skiff::controller::cronjob
