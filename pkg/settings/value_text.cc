#include "pkg/settings/value_text.h"

#include <algorithm>
#include <cmath>

#include "pkg/base/strings.h"

namespace skiff::settings {
namespace {

Result<Value> Within(const Row& row, double amount, Value value, std::string_view unit = "") {
  if (row.min && amount < *row.min) {
    return Invalid(StrCat("must be at least ", FormatNumber(*row.min), unit));
  }
  if (row.max && amount > *row.max) {
    return Invalid(StrCat("must be at most ", FormatNumber(*row.max), unit));
  }
  return value;
}

bool IsOneOf(std::string_view text, std::string_view choices) {
  return std::ranges::contains(Split(choices, ','), text);
}

Result<Value> Parse(bool /*type*/, const Row& /*row*/, std::string_view text) {
  if (IsOneOf(text, "1,t,T,true,TRUE,True")) return Value(true);
  if (IsOneOf(text, "0,f,F,false,FALSE,False")) return Value(false);
  return Invalid("must be true or false");
}

Result<Value> Parse(int /*type*/, const Row& row, std::string_view text) {
  const auto number = ParseNumber<int>(text);
  return number ? Within(row, *number, *number) : Invalid("must be a whole number");
}

Result<Value> Parse(double /*type*/, const Row& row, std::string_view text) {
  const auto number = ParseNumber<double>(text);
  if (!number || !std::isfinite(*number)) return Invalid("must be a number");
  return Within(row, *number, *number);
}

Result<Value> Parse(Duration /*type*/, const Row& row, std::string_view text) {
  const auto duration = ParseDuration(text);
  if (!duration) return Invalid("must be a duration with a unit, such as 500ms, 15s or 1h30m");
  return Within(row, ToSeconds(*duration), *duration, "s");
}

Result<Value> Parse(const std::string& /*type*/, const Row& row, std::string_view text) {
  if (row.choices.empty() || IsOneOf(text, row.choices)) return Value(std::string(text));
  if (text.empty()) return Value(std::string(row.preset));
  return Invalid(StrCat("must be one of ", Join(Split(row.choices, ','), ", ")));
}

Result<Value> Parse(const Path& /*type*/, const Row& /*row*/, std::string_view text) {
  return Value(Path{std::string(text)});
}

Result<Value> Parse(const List& /*type*/, const Row& /*row*/, std::string_view text) {
  List list;
  for (const std::string_view item : Split(text, ',')) list.emplace_back(Trim(item));
  return Value(std::move(list));
}

Result<Value> Parse(const ResourceList& /*type*/, const Row& /*row*/, std::string_view text) {
  ResourceList list;
  for (const std::string_view piece : Split(text, ',')) {
    const std::string_view item = Trim(piece);
    const std::string_view resource = item.substr(0, item.find('.'));
    list.push_back({.group = std::string(item.substr(std::min(item.size(), resource.size() + 1))),
                    .resource = std::string(resource)});
    if (!CouldBeServed(list.back())) return Invalid("must be like secrets,widgets.example.test");
  }
  return Value(std::move(list));
}

// One on each line, since each has commas of its own.
Result<Value> Parse(const CertificateList& /*type*/, const Row& /*row*/, std::string_view text) {
  CertificateList list;
  for (const std::string_view line : Split(text, '\n')) {
    const std::string_view pair = line.substr(0, line.find(':'));
    const std::vector<std::string_view> files = Split(pair, ',');
    List names;
    if (pair != line) {
      for (const std::string_view name : Split(line.substr(pair.size() + 1), ',')) {
        if (!Trim(name).empty()) names.emplace_back(Trim(name));
      }
    }
    if (files.size() != 2 || Trim(files[0]).empty() || Trim(files[1]).empty() ||
        (pair != line && names.empty())) {
      return Invalid("must be like a.crt,a.key or a.crt,a.key:a.test,*.b.test");
    }
    list.push_back({.cert_file = {std::string(Trim(files[0]))},
                    .key_file = {std::string(Trim(files[1]))},
                    .names = std::move(names)});
  }
  return Value(std::move(list));
}

}  // namespace

bool CouldBeServed(const GroupResource& name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789-.";
  return !name.resource.empty() && !name.resource.contains('.') &&
         (ToLower(name.resource) + name.group).find_first_not_of(kAllowed) == std::string::npos;
}

Result<Value> ParseValue(const AnySetting& setting, std::string_view text) {
  return std::visit([&](const auto& type) { return Parse(type, setting.row, text); }, setting.type);
}

}  // namespace skiff::settings
