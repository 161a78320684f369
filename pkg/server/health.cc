#include "pkg/server/health.h"

#include <algorithm>
#include <set>

#include "pkg/base/strings.h"

namespace skiff::server {
namespace {

Reply ReportAll(const std::string& name, const std::vector<Check>& checks, const Query& query) {
  std::set<std::string_view> excluded;
  for (const auto& [key, value] : query) {
    if (key == "exclude") excluded.insert_range(Split(value, ','));
  }
  std::string lines;
  bool failed = false;
  for (const Check& check : checks) {
    if (excluded.erase(check.name) > 0) {
      lines += StrCat("[+]", check.name, " excluded: ok\n");
    } else if (check.status.ok()) {
      lines += StrCat("[+]", check.name, " ok\n");
    } else {
      lines += StrCat("[-]", check.name, " failed: ", EscapeControls(check.status.message()), "\n");
      failed = true;
    }
  }
  if (!excluded.empty()) {
    lines += StrCat("warn: some health checks cannot be excluded: no matches for \"",
                    EscapeControls(Join(excluded, "\",\"")), "\"\n");
  }
  if (failed) return {.code = 500, .body = StrCat(lines, name, " check failed\n")};
  return {.body = query.contains("verbose") ? StrCat(lines, name, " check passed\n") : "ok"};
}

Reply ReportOne(std::string_view name, const std::vector<Check>& checks) {
  const auto check = std::ranges::find(checks, name, &Check::name);
  if (check == checks.end()) return NotFound();
  if (check->status.ok()) return {.body = "ok"};
  return {.code = 500,
          .body = StrCat("internal server error: ", EscapeControls(check->status.message()), "\n")};
}

}  // namespace

std::vector<Route> HealthRoutes(const std::string& name,
                                const std::function<std::vector<Check>()>& run_checks) {
  const std::string prefix = StrCat("/", name, "/");
  const auto all = [=](std::string_view /*path*/, const Query& query) {
    return ReportAll(name, run_checks(), query);
  };
  const auto one = [=](std::string_view path, const Query& /*query*/) {
    return ReportOne(path.substr(prefix.size()), run_checks());
  };
  return {{.pattern = "/" + name, .handler = all}, {.pattern = prefix + "*", .handler = one}};
}

}  // namespace skiff::server
