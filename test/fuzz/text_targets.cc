// The targets for text values, selectors and schedules, each against a slow and obvious model, and
// libFuzzer's way in to all targets.

#include <algorithm>
#include <ctime>
#include <fstream>
#include <map>
#include <optional>
#include <span>

#include "pkg/api/ip.h"
#include "pkg/api/quantity.h"
#include "pkg/base/strings.h"
#include "pkg/controller/policy/selectors.h"
#include "pkg/controller/services/selector_index.h"
#include "pkg/controller/workloads/cronjob/schedule.h"
#include "test/fuzz/targets.h"

namespace skiff::fuzz {
namespace {

constexpr std::string_view kDigits = "0123456789";

void CheckDuration(std::string_view text) {
  const std::optional<Duration> duration = ParseDuration(text);
  if (!duration) return;
  Require(ParseDuration(FormatDuration(*duration)) == duration, "a duration reads back");
  if (text == "0" || text.starts_with('-') || text.starts_with('+')) return;
  Require(ParseDuration(StrCat('-', text)) == -*duration, "a sign negates the whole duration");
  if (const std::optional<Duration> twice = ParseDuration(StrCat(text, text))) {
    Require(std::chrono::abs(*twice - (2 * *duration)) <= 1us,
            "a duration is the sum of its parts");
  }
}

void CheckTime(std::string_view text) {
  const std::optional<Time> time = ParseTime(text);
  if (!time) return;
  const auto second = std::chrono::floor<std::chrono::seconds>(*time);
  const size_t head = std::string_view("0000-00-00T00:00:00").size();
  const std::string whole_seconds =
      StrCat(text.substr(0, head), text.substr(text.find_first_of("Z+-", head)));
  std::tm parts{};
  const char* end = strptime(whole_seconds.c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts);
  const std::chrono::seconds offset(parts.tm_gmtoff);
  Require(end != nullptr && second + offset == std::chrono::sys_seconds(1s * timegm(&parts)),
          "the C library reads the same time");
  if (parts.tm_year + 1900 > 0 && parts.tm_year + 1900 < 9999) {
    Require(ParseTime(FormatMicroTime(*time)) == time && ParseTime(FormatTime(*time)) == second,
            "a time reads back");
  }
}

// Times ten to the power of `tens`: rounded away from zero, and saturating.
__int128 ScaledUp(__int128 number, int tens) {
  for (; tens > 0 && number < INT64_MAX && number > -INT64_MAX; --tens) number *= 10;
  for (; tens < 0; ++tens) number = (number + (number > 0 ? 9 : -9)) / 10;
  return std::clamp<__int128>(number, -INT64_MAX, INT64_MAX);
}

void CheckQuantity(std::string_view text) {
  const std::optional<std::int64_t> milli = api::ParseMilli(text);
  const auto take = [&](std::string_view letters, size_t most = SIZE_MAX) {
    const auto taken = text.substr(0, std::min(most, text.find_first_not_of(letters)));
    text.remove_prefix(taken.size());
    return taken;
  };
  const bool negative = take("+-", 1) == "-";
  const std::string_view whole = take(kDigits);
  const std::string_view fraction = take(".", 1).empty() ? "" : take(kDigits);
  std::optional<int> tens;
  size_t twos = 0;
  if (text.empty()) {
    tens = 0;
  } else if (const size_t step = std::string_view("num kMGTPE").find(text[0]); text.size() == 1) {
    if (step != std::string_view::npos && text != " ") tens = (3 * static_cast<int>(step)) - 9;
  } else if (text.substr(1) == "i" && std::string_view("KMGTPE").contains(text[0])) {
    tens = 0;
    twos = 10 * (std::string_view("KMGTPE").find(text[0]) + 1);
  } else if (!take("eE", 1).empty()) {
    const std::string_view sign = take("+-", 1) == "-" ? "-" : "";
    const std::string_view exponent = take(kDigits);
    if (text.empty()) tens = ParseNumber<std::int16_t>(StrCat(sign, exponent));
  }
  const std::string digits = StrCat(whole, fraction);
  if (!tens || digits.empty()) {
    Require(!milli, "only a quantity is taken for one");
  } else if (digits.size() <= 12) {
    const __int128 number = __int128{ParseNumber<std::int64_t>(digits).value()} << twos;
    const __int128 exact =
        ScaledUp(negative ? -number : number, *tens + 3 - static_cast<int>(fraction.size()));
    // The parser has 64 bits of precision.
    const __int128 slack = (exact < 0 ? -exact : exact) >> 48U;
    Require(milli && *milli >= exact - slack && *milli <= exact + slack, "a quantity is exact");
  }
}

void CheckValues(std::string_view text) {
  CheckDuration(text);
  CheckTime(text);
  CheckQuantity(text);
  if (const std::optional<std::string> ip = api::CanonicalIp(text)) {
    Require(api::CanonicalIp(*ip) == ip, "a canonical address stays as it is");
  }
}

std::vector<std::string> ValueSeeds() {
  const auto seeds = Split(
      "0 15s 1h30m0.5s -1.5µs 876000h 999ns .5ms 3900m 16Gi 0.1 +12e-1 1E -1.5Ki 1n "
      "2024-02-29T12:34:56Z 2024-02-29T14:04:56.123456789+01:30 0000-01-01T00:00:00-07:00 "
      "010.1.0.9 FD00:0::1 ::ffff:10.0.0.1",
      ' ');
  return {seeds.begin(), seeds.end()};
}

// Quantities with spaces between them.
void CheckAmounts(std::string_view input) {
  using api::Amount;
  Amount sum;
  Amount::Milli exact_sum = 0;
  bool saturated = false;
  for (const std::string_view text : Split(input, ' ')) {
    CheckQuantity(text);
    const std::optional<Amount> amount = Amount::Parse(text);
    const std::optional<std::string> exact = api::ExactAmount(text);
    Require(amount.has_value() == exact.has_value(), "both parsers take the same texts");
    if (!amount) continue;
    if (const std::optional<Amount> respelt = Amount::Parse(*exact)) {
      Require(Amount(respelt->milli(), amount->notation()) == *amount, "spelling changes no value");
    }
    using enum Amount::Notation;
    for (const Amount::Notation notation : {kDecimal, kBinary, kExponent}) {
      const Amount shown(amount->milli(), notation);
      Require(Amount::Parse(shown.ToString()) == shown, "an amount reads back");
    }
    sum += Amount(amount->milli());
    if (!saturated) exact_sum += amount->milli();
    saturated = saturated || Amount(exact_sum).milli() != exact_sum;
    Require(saturated || sum.milli() == exact_sum, "a sum is exact until it saturates");
  }
}

std::vector<std::string> AmountSeeds() {
  return {"512Mi 1536Mi 1G", "0.1 0.2 1699m 100u 1n", "1Ei 8Ei 1Ki 1E 9223372036854775807",
          "1e9 2E-3 +12e+31 -1.5Ki .5k 5.", "999999999999999999999999999999999 1e300 -1e300"};
}

// One term of a selector that the parser has taken, judged straight from its text.
bool TermHolds(std::string term, const api::StringMap& labels) {
  const bool absent = Trim(term).starts_with('!');
  const bool negated = term.contains('!');
  const bool is_set = term.contains('(');
  const bool compares = term.contains('=');
  std::erase_if(
      term, [&](char c) { return c == '!' || (!is_set && std::string_view(" \t\r").contains(c)); });
  const std::string_view text = Trim(term);
  const std::string_view key = text.substr(0, text.find_first_of(" \t\r="));
  const std::optional<Symbol> value = labels.Find(key);
  if (compares) return (value == Symbol(text.substr(text.rfind('=') + 1))) != negated;
  if (!is_set) return value.has_value() != absent;
  const std::string listed = StrCat(text.substr(text.find('(') + 1));
  const bool found = std::ranges::any_of(Split(listed, ','), [&](std::string_view each) {
    return value == Symbol(Trim(each.substr(0, each.find(')'))));
  });
  return found != Trim(text.substr(key.size())).starts_with("notin");
}

// A selector as a Scale gives it, and then a line for each KEY=VALUE of a pod.
void CheckQuery(std::string_view input) {
  namespace policy = controller::policy;
  const std::string_view text = input.substr(0, input.find('\n'));
  const Result<api::LabelSelector> selector = policy::ParseSelector(text);
  if (!selector) return;
  api::StringMap labels;
  for (const std::string_view line : Split(input.substr(text.size()), '\n')) {
    const size_t sign = line.find('=');
    if (sign != line.npos) labels = labels.With(line.substr(0, sign), line.substr(sign + 1));
  }
  bool wanted = true;
  for (std::string_view rest = Trim(text); !rest.empty();) {
    size_t end = rest.find_first_of(",(");
    if (end != rest.npos && rest[end] == '(') end = rest.find(',', rest.find(')'));
    wanted = TermHolds(std::string(rest.substr(0, end)), labels) && wanted;
    rest = end == rest.npos ? "" : rest.substr(end + 1);
  }
  Require(selector->Matches(labels) == wanted, "a selector means what its terms say");
  const std::string query = policy::QueryForm(*selector);
  const Result<api::LabelSelector> again = policy::ParseSelector(query);
  Require(again && again->Matches(labels) == wanted && policy::QueryForm(*again) == query,
          "the query form reads back");
}

std::vector<std::string> QuerySeeds() {
  return {
      "a=1,b in (x,y),c notin (z),!d,e\na=1\nb=y\ne=", " a == 1 , a != 2 , in in (in,) \na=1\nin=",
      "example.com/a=,b notin ()\nexample.com/a=\nb=1"};
}

// Services' selectors arrive as maps, not as text. The input is a script, with one of these on each
// line:
//   S NAMESPACE NAME KEY=VALUE...   sets a Service's selector
//   P NAMESPACE NAME KEY=VALUE...   finds the Services that select a pod
class SelectorScript {
 public:
  void Run(std::string_view script) {
    for (const std::string_view line : Split(script, '\n')) {
      const std::vector<std::string_view> words = Split(line, ' ');
      if (words.size() < 3) continue;
      std::vector<api::StringMap::Entry> entries;
      Pairs pairs;
      for (const std::string_view word : std::span(words).subspan(3)) {
        const std::string_view key = word.substr(0, word.find('='));
        entries.push_back({.key = key, .value = word.substr(key.size())});
        pairs[key] = word.substr(key.size());
      }
      const api::StringMap map(entries);
      const auto same = [](const auto& entry, const auto& pair) {
        return entry.key == pair.first && entry.value == pair.second;
      };
      Require(std::ranges::equal(map, pairs, same), "a map is sorted, with each key's last value");
      const api::ObjectKey key{.ns = words[1], .name = words[2]};
      words[0] == "P" ? Find(key.ns, map, pairs) : Set(key, map, pairs);
    }
    for (const auto& [key, known] : services_) index_.Replace(&known.service, nullptr);
    Require(index_.empty(), "the index keeps nothing of Services that are gone");
  }

 private:
  using Pairs = std::map<std::string_view, std::string_view>;
  struct Known {
    api::Service service;
    Pairs selector;
  };

  void Set(const api::ObjectKey& key, const api::StringMap& selector, const Pairs& pairs) {
    api::Service service;
    service.meta = {.ns = key.ns, .name = key.name};
    service.ip_families = {"IPv4"};
    service.selector = selector;
    const auto [known, is_new] = services_.try_emplace(key);
    index_.Replace(is_new ? nullptr : &known->second.service, &service);
    known->second = {.service = service, .selector = pairs};
  }

  void Find(const Symbol& ns, const api::StringMap& labels, const Pairs& pairs) const {
    std::vector<api::ObjectKey> wanted;
    for (const auto& [key, known] : services_) {
      const bool matches = std::ranges::includes(pairs, known.selector);
      Require(labels.Includes(known.service.selector) == matches, "a selector needs all its pairs");
      if (matches && key.ns == ns && !known.selector.empty()) wanted.push_back(key);
    }
    api::Pod pod;
    pod.meta.ns = ns;
    pod.labels = labels;
    std::vector<api::ObjectKey> found = index_.Selecting(pod);
    std::ranges::sort(found);
    Require(found == wanted, "the index finds each Service that selects the pod, once");
  }

  controller::services::SelectorIndex index_;
  std::map<api::ObjectKey, Known> services_;
};

std::vector<std::string> SelectorSeeds() {
  return {"S n web app=web\nS n both app=web tier=1\nS m web app=web\nP n p tier=1 app=web x=\n",
          "S n a a=1 b=2 c=3\nS n b a=1 c=3\nP n p c=3 b=2 a=0 a=1\nS n a\nP n p a=1 b=2 c=3\n",
          // An empty namespace and an empty pair both hash to zero, so that two paths collide.
          "S  a  x=1\nS  b \nP  p  x=1\n"};
}

void CheckSchedule(std::string_view text) {
  using controller::cronjob::Schedule;
  using controller::cronjob::Second;
  const Result<Schedule> schedule = Schedule::Parse(text, {});
  if (!schedule) return;
  constexpr Second kFrom = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
  const Second after =
      kFrom + std::chrono::seconds(std::hash<std::string_view>()(text) % 40'000'000);
  const std::optional<Second> next = schedule->Next(after);
  Require(!next || *next > after, "the next start lies ahead");
  if (!next || schedule->every) return;
  Require(schedule->Next(*next - 1s) == next && schedule->Next(after + (*next - after) / 2) == next,
          "no start lies before the next");
  const std::time_t shown =
      (*next + schedule->zone.SpanFrom(*next).offset).time_since_epoch().count();
  std::tm clock{};
  gmtime_r(&shown, &clock);
  const auto has = [](const Schedule::Values& values, int value) {
    return values.test(static_cast<size_t>(value));
  };
  const bool by_number = has(schedule->days, clock.tm_mday);
  const bool by_weekday = has(schedule->weekdays, clock.tm_wday);
  Require(clock.tm_sec == 0 && has(schedule->minutes, clock.tm_min) &&
              has(schedule->hours, clock.tm_hour) && has(schedule->months, clock.tm_mon + 1) &&
              (schedule->either_day ? by_number || by_weekday : by_number && by_weekday),
          "the clock shows a matching minute at a start");
}

std::vector<std::string> ScheduleSeeds() {
  return {"*/15 3-9/2,22 ? jan-Jun,12 MON-fri", "+07\t4 29-31 2 3,*", "@every 1h30m10.9s",
          "@weekly", "CRON_TZ=America/Santiago 0 0,23 */10 * 0"};
}

const Target* chosen = nullptr;

}  // namespace

const Target kValues{"values", &CheckValues, &ValueSeeds};
const Target kQuantities{"quantities", &CheckAmounts, &AmountSeeds};
const Target kQueries{"queries", &CheckQuery, &QuerySeeds};
const Target kSelectors{"selectors", [](std::string_view script) { SelectorScript().Run(script); },
                        &SelectorSeeds};
const Target kSchedules{"schedules", &CheckSchedule, &ScheduleSeeds};

// hack/fuzz names the target and a folder for its seeds in the environment.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  static const std::vector<Target> kTargets = AllTargets();
  const char* name = std::getenv("FUZZ_TARGET");
  const char* folder = std::getenv("FUZZ_CORPUS");
  Require(name != nullptr && folder != nullptr, "FUZZ_TARGET and FUZZ_CORPUS are set");
  const auto found = std::ranges::find(kTargets, std::string_view(name), &Target::name);
  Require(found != kTargets.end(), "FUZZ_TARGET names a target");
  chosen = &*found;
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    std::ofstream(StrCat(folder, "/seed-", ++number), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->check({data, size});
  return 0;
}

}  // namespace skiff::fuzz
