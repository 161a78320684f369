#include "pkg/preflight/report.h"

#include <array>
#include <span>

#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/explain/words.h"

namespace skiff::preflight {
namespace {

constexpr size_t kMostLines = 50;

struct Verdict {
  std::string_view id;
  std::string_view text;
};
// By exit code.
constexpr auto kVerdicts = std::to_array<Verdict>({
    {"clear", "The switch to skiff would change nothing and lose nothing."},
    {"incomplete", "Cannot tell whether the switch to skiff is safe: the check is incomplete."},
    {"findings", "The switch to skiff would change or lose something."},
});

const Verdict& VerdictOf(const Report& report) {
  return kVerdicts.at(static_cast<size_t>(ExitCode(report)));
}

std::string Summary(const Report& report) {
  if (ExitCode(report) != 0 || report.unchecked.empty()) return std::string(VerdictOf(report).text);
  return "The switch to skiff would change nothing and lose nothing, apart from what the unchecked "
         "controllers below may do.";
}

std::string NextStep(const Report& report) {
  if (!report.unreadable.empty()) {
    return "Mend what could not be read, and run this again. It needs get, list and watch on all "
           "resources; docs/preflight.md has the role.";
  }
  if (!report.unfinished.empty()) return "Run this again, with a higher --kube-api-qps.";
  std::string step;
  if (!report.changes.empty()) {
    step +=
        "Decide for each write whether you want it. If kube-controller-manager is down or behind, "
        "run this again once it has caught up, or with a longer --wait. ";
  }
  if (!report.gaps.empty()) {
    step +=
        "Stop using what skiff lacks, or accept the loss, or leave that controller with "
        "kube-controller-manager (docs/beside.md). ";
  }
  if (!report.unchecked.empty()) {
    step += "To check the remaining controllers, run this as root on a control-plane node. ";
  }
  return StrCat(step, step.empty() ? "Go" : "Then go", " on with ",
                report.standalone ? "step 2 of docs/migrating.md." : "docs/beside.md.");
}

std::string FlagsInWords(const Report& report) {
  if (report.flag_source == FlagSource::kCommandLine) return "the flags on this command line";
  if (report.flag_source == FlagSource::kPod) return "the flags of the pod " + report.flag_pod;
  return "the default flags, since none were given and no pod of kube-controller-manager was found";
}

// Text from the cluster stays text in a terminal.
void AddLine(std::string& out, std::string_view indent, std::string_view line) {
  out += StrCat(indent, explain::Printable(line), '\n');
}

template <class Lines>
void AddLines(std::string& out, std::string_view indent, const Lines& lines) {
  size_t shown = 0;
  for (const std::string& line : lines) {
    if (shown++ == kMostLines) {
      AddLine(out, indent, StrCat("and ", lines.size() - kMostLines, " more; -o json has all"));
      return;
    }
    AddLine(out, indent, line);
  }
}

Json CausesAsJson(const Causes& causes, std::string_view subject) {
  Json all = Json::Array();
  for (const auto& [name, why] : causes)
    all.Append(Json::Object({{subject, name}, {"reason", why}}));
  return all;
}

}  // namespace

int ExitCode(const Report& report) {
  if (!report.unreadable.empty() || !report.unfinished.empty()) return 1;
  return report.changes.empty() && report.gaps.empty() ? 0 : 2;
}

std::string RenderText(const Report& report) {
  std::string out;
  AddLine(out, "", Summary(report));
  AddLine(out, "",
          StrCat("Ran ", report.checked.size(), " controllers dry on ", report.server,
                 report.server_version.empty() ? "" : StrCat(" (", report.server_version, ')'),
                 ", with ", FlagsInWords(report), '.'));

  std::vector<std::string> lines;
  for (const auto& [resource, why] : report.unreadable)
    lines.push_back(StrCat(resource, ": ", why));
  if (!lines.empty()) out += "\nWhat could not be read:\n";
  AddLines(out, "  ", lines);

  const std::string_view none = ExitCode(report) == 1 ? " nothing found so far\n" : " nothing\n";
  lines.clear();
  for (const Change& change : report.changes) {
    lines.push_back(StrCat(change.verb, ' ', change.resource, ' ', change.object, " (",
                           change.controller, "): ", change.reason));
  }
  out += StrCat("\nWhat skiff would change:", lines.empty() ? none : "\n");
  AddLines(out, "  ", lines);

  out += StrCat("\nWhat is in use that skiff lacks:", report.gaps.empty() ? none : "\n");
  for (const Gap& gap : report.gaps) {
    AddLine(out, "  ", gap.text);
    AddLines(out, "    ", gap.objects);
  }

  out += "\nWhat this cannot know:\n";
  for (const Causes* causes : {&report.unfinished, &report.unchecked}) {
    for (const auto& [controller, why] : *causes) {
      AddLine(out, "  ", StrCat(controller, " is unchecked: ", why));
    }
  }
  AddLines(out, "  ", report.unknowns);
  return StrCat(out, "\nskiff took ", report.peak_memory_bytes >> 20,
                " MiB of memory at most.\nNext: ", NextStep(report), '\n');
}

std::string RenderJson(const Report& report) {
  constexpr auto kSources = std::to_array<std::string_view>({"commandLine", "pod", "defaults"});
  Json flags = Json::Object({{"source", kSources.at(static_cast<size_t>(report.flag_source))}});
  if (!report.flag_pod.empty()) flags.Set("pod", report.flag_pod);
  Json changes = Json::Array();
  for (const Change& change : report.changes) {
    changes.Append(Json::Object({{"verb", change.verb},
                                 {"resource", change.resource},
                                 {"object", change.object},
                                 {"controller", change.controller},
                                 {"reason", change.reason}}));
  }
  Json gaps = Json::Array();
  for (const Gap& gap : report.gaps) {
    gaps.Append(Json::Object(
        {{"id", gap.id}, {"text", gap.text}, {"objects", Json::ArrayOf(gap.objects)}}));
  }
  Causes unchecked = report.unchecked;
  unchecked.insert(report.unfinished.begin(), report.unfinished.end());
  const Json all = Json::Object({{"verdict", VerdictOf(report).id},
                                 {"summary", Summary(report)},
                                 {"server", report.server},
                                 {"serverVersion", report.server_version},
                                 {"flags", flags},
                                 {"checked", Json::ArrayOf(report.checked)},
                                 {"changes", changes},
                                 {"lacking", gaps},
                                 {"unreadable", CausesAsJson(report.unreadable, "resource")},
                                 {"unchecked", CausesAsJson(unchecked, "controller")},
                                 {"unknown", Json::ArrayOf(report.unknowns)},
                                 {"peakMemoryBytes", report.peak_memory_bytes},
                                 {"next", NextStep(report)}});
  return explain::PrintableJson(all.text()) + '\n';
}

}  // namespace skiff::preflight
