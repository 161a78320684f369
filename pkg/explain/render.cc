#include "pkg/explain/render.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "pkg/base/json_reader.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr size_t kRowsShownInFull = 100;
constexpr size_t kExamples = 5;
constexpr size_t kAncestorsShown = 4;
constexpr size_t kDeepestIndent = 20;

struct RelationWords {
  std::string_view name;
  std::string_view verb;
};

const RelationWords& WordsOf(Relation relation) {
  static constexpr auto kWords = std::to_array<RelationWords>({
      {.name = "subject"},
      {.name = "owner", .verb = "owned by"},
      {.name = "dependent", .verb = "owns"},
      {.name = "content", .verb = "contains"},
      {.name = "api", .verb = "needs"},
      {.name = "selected", .verb = "selects"},
      {.name = "near-miss", .verb = "misses"},
      {.name = "waits-for", .verb = "waits for"},
  });
  return kWords.at(std::to_underlying(relation));
}

// With the finalizers that the detail does not name already.
std::string FullDetail(const Row& row) {
  std::vector<std::string_view> others;
  for (const Symbol& finalizer : row.finalizers) {
    const bool named = row.detail.ends_with(StrCat(' ', finalizer)) ||
                       row.detail.ends_with(StrCat('(', finalizer, ')'));
    if (!named) others.push_back(finalizer);
  }
  return others.empty() ? row.detail : StrCat(row.detail, "; finalizers: ", Join(others, ", "));
}

std::string ReasonOf(const Gap& gap) {
  return gap.error.code() == 403 ? "forbidden" : gap.error.message();
}

// The first few rows of each sort, each with its nearest ancestors.
std::vector<bool> ChooseRows(const std::vector<Row>& tree) {
  std::vector<bool> chosen(tree.size(), tree.size() <= kRowsShownInFull);
  std::map<std::tuple<Relation, Symbol, std::string_view, bool, std::string>, size_t> seen;
  for (size_t i = 0; i < tree.size(); ++i) {
    const Row& row = tree[i];
    const std::string finalizers = row.cause ? Join(row.finalizers, ",") : std::string(row.problem);
    const size_t earlier =
        seen[{row.relation, row.object.kind, row.state, row.holds, finalizers}]++;
    if (earlier >= kExamples && !row.named) continue;
    for (size_t up = 0, at = i; up <= kAncestorsShown; ++up, at = tree[at].parent)
      chosen[at] = true;
  }
  return chosen;
}

// One row, or several that are left out.
struct Line {
  size_t parent = 0;
  const Row* row = nullptr;
  std::map<Symbol, size_t> omitted_kinds;
  size_t omitted_causes = 0;
  size_t last_child = 0;
};

std::vector<Line> Summarise(const std::vector<Row>& tree) {
  const std::vector<bool> chosen = ChooseRows(tree);
  std::vector<Line> lines{{.row = &tree.front()}};
  std::vector<size_t> line_of(tree.size());
  for (size_t i = 1; i < tree.size(); ++i) {
    const size_t parent = line_of[tree[i].parent];
    const size_t sibling = lines[parent].last_child;
    if (!chosen[i] && lines[parent].row == nullptr) {
      line_of[i] = parent;
    } else if (!chosen[i] && lines[sibling].row == nullptr) {
      line_of[i] = sibling;
    } else {
      line_of[i] = lines[parent].last_child = lines.size();
      lines.push_back({.parent = parent, .row = chosen[i] ? &tree[i] : nullptr});
    }
    if (chosen[i]) continue;
    ++lines[line_of[i]].omitted_kinds[tree[i].object.kind];
    if (tree[i].cause) ++lines[line_of[i]].omitted_causes;
  }
  return lines;
}

std::string DescribeOmitted(const Line& line) {
  std::vector<std::string> counts;
  counts.reserve(line.omitted_kinds.size());
  for (const auto& [kind, count] : line.omitted_kinds) counts.push_back(StrCat(count, ' ', kind));
  return StrCat(
      "… ", Join(counts, ", "), " more",
      line.omitted_causes == 0 ? "" : StrCat(", ", line.omitted_causes, " of them causes"),
      " (-o json has all)");
}

class TextRenderer {
 public:
  explicit TextRenderer(bool colour) : colour_(colour) {}

  std::string Render(const Answer& answer) && {
    AddLine(answer.advice.verdict, kBold);
    AddLine("Next: " + answer.advice.next_step);
    if (!answer.advice.command.empty()) AddLine("  " + answer.advice.command);
    out_ += '\n';
    AddTree(answer.tree);
    if (!answer.notes.empty() || !answer.gaps.empty()) out_ += '\n';
    for (const std::string& note : answer.notes) AddLine(note);
    AddGaps(answer.gaps);
    return std::move(out_);
  }

  std::string Render(const Listing& listing) && {
    AddLine(listing.verdict, kBold);
    for (const RootCause& cause : listing.causes) {
      const bool stuck = cause.health == Health::kStuck;
      AddLine(StrCat(stuck                              ? "- "
                     : cause.health == Health::kPassing ? "- Under way: "
                                                        : "- Unknown: ",
                     cause.advice.verdict),
              stuck ? kRed : "");
    }
    out_ += '\n';
    if (!listing.causes.empty())
      AddLine("For the next step, ask about one object: skiff explain TYPE/NAME -n NAMESPACE");
    AddLine(listing.checked);
    AddGaps(listing.gaps);
    return std::move(out_);
  }

 private:
  static constexpr std::string_view kBold = "\x1b[1m";
  static constexpr std::string_view kRed = "\x1b[31m";
  static constexpr std::string_view kYellow = "\x1b[33m";

  // All text passes here.
  void AddLine(std::string_view text, std::string_view style = "") {
    const bool styled = colour_ && !style.empty();
    out_ += StrCat(styled ? style : "", Printable(text), styled ? "\x1b[0m\n" : "\n");
  }

  void AddGaps(const std::vector<Gap>& gaps) {
    std::map<std::string, std::vector<std::string_view>> by_reason;
    for (const Gap& gap : gaps) by_reason[ReasonOf(gap)].push_back(gap.what);
    for (const auto& [reason, unread] : by_reason) {
      AddLine(StrCat("Could not read (", reason, "): ", Join(unread, ", ")), kYellow);
    }
  }

  void AddTree(const std::vector<Row>& tree) {
    const gc::ObjectIdentity& subject = tree.front().object;
    const Symbol& home = subject.kind == "Namespace" ? subject.name : subject.ns;
    const std::vector<Line> lines = Summarise(tree);
    std::vector<std::string> indents(lines.size());  // Of each line's children.
    std::vector<size_t> depths(lines.size());
    for (size_t i = 0; i < lines.size(); ++i) {
      const Line& line = lines[i];
      if (i > 0) {
        const bool last = lines[line.parent].last_child == i;
        out_ += indents[line.parent] + (last ? "└─ " : "├─ ");
        depths[i] = depths[line.parent] + 1;
        indents[i] = indents[line.parent];
        if (depths[i] < kDeepestIndent) indents[i] += last ? "   " : "│  ";
      }
      if (line.row == nullptr) {
        AddLine(DescribeOmitted(line));
        continue;
      }
      const Row& row = *line.row;
      const std::string name =
          i == 0 ? subject.ToString()
                 : StrCat(WordsOf(row.relation).verb, ' ', Label(row.object, home));
      AddLine(StrCat(name, ": ", FullDetail(row), row.cause ? "  <- cause" : ""),
              row.cause ? kRed : "");
    }
  }

  const bool colour_;
  std::string out_;
};

// The inside of a quoted label, where a backslash starts an escape and an ampersand an entity.
std::string DotText(std::string_view text) {
  std::string out;
  for (const char letter : Printable(text)) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
    if (letter == '&') out += "amp;";
  }
  return out;
}

std::string_view WordFor(Health health) {
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"unjudged", "fine", "limited", "unknown", "passing", "stuck"});
  return kWords.at(std::to_underlying(health));
}

Json JsonOf(const std::vector<Gap>& gaps) {
  Json list = Json::Array();
  for (const Gap& gap : gaps)
    list.Append(Json::Object({{"what", gap.what}, {"error", gap.error.message()}}));
  return list;
}

Json JsonOf(const gc::ObjectIdentity& object) {
  return Json::Object({{"apiVersion", object.api_version},
                       {"kind", object.kind},
                       {"namespace", object.ns},
                       {"name", object.name},
                       {"uid", object.uid}});
}

// Text is always quoted, and as in JSON, so that none is taken for a number or for `no`.
// `indent` is that of the lines after the first.
void AppendYaml(JsonView value, const std::string& indent, std::string& out) {
  std::string_view before;
  for (const JsonView item : value.Items()) {
    out += StrCat(std::exchange(before, indent), "- ");
    AppendYaml(item, indent + "  ", out);
  }
  for (const auto& [key, member] : value.Members()) {
    const bool block = !member.Items().empty() || !member.Members().empty();
    const std::string inner = member.IsArray() ? indent : indent + "  ";
    out += StrCat(std::exchange(before, indent), key, block ? ":\n" + inner : ": ");
    AppendYaml(member, inner, out);
  }
  if (before.data() != nullptr) return;
  Json plain = value.IsArray() ? Json::Array() : value.IsObject() ? Json::Object() : Json(nullptr);
  if (value.IsString()) plain = value.String();
  if (const std::optional<bool> truth = value.Bool()) plain = *truth;
  if (const std::optional<std::int64_t> number = value.Int()) plain = *number;
  out += PrintableJson(plain.text()) + '\n';
}

}  // namespace

std::string RenderText(const Listing& listing, bool colour) {
  return TextRenderer(colour).Render(listing);
}

std::string RenderJson(const Listing& listing) {
  Json causes = Json::Array();
  for (const RootCause& cause : listing.causes) {
    Json held = Json::Array();
    for (const gc::ObjectIdentity& object : cause.held) held.Append(JsonOf(object));
    causes.Append(Json::Object({{"verdict", cause.advice.verdict},
                                {"nextStep", cause.advice.next_step},
                                {"command", cause.advice.command},
                                {"health", WordFor(cause.health)},
                                {"problem", cause.problem},
                                {"object", JsonOf(cause.object)},
                                {"holdsUp", held}}));
  }
  const Json whole = Json::Object({{"verdict", listing.verdict},
                                   {"checked", listing.checked},
                                   {"partial", !listing.gaps.empty()},
                                   {"gaps", JsonOf(listing.gaps)},
                                   {"causes", causes}});
  return PrintableJson(whole.text()) + '\n';
}

Result<std::string> AsYaml(std::string_view json) {
  const Result<JsonDocument> document = JsonDocument::Parse(json);
  if (!document) return document.error().In("too large for YAML, so use -o json");
  std::string out;
  AppendYaml(document->root(), "", out);
  return out;
}

std::string RenderText(const Answer& answer, bool colour) {
  return TextRenderer(colour).Render(answer);
}

std::string RenderJson(const Answer& answer) {
  Json tree = Json::Array();
  for (const Row& row : answer.tree) {
    tree.Append(Json::Object(
        {{"parent", row.relation == Relation::kSubject ? Json(nullptr) : Json(row.parent)},
         {"relation", WordsOf(row.relation).name},
         {"apiVersion", row.object.api_version},
         {"kind", row.object.kind},
         {"namespace", row.object.ns},
         {"name", row.object.name},
         {"uid", row.object.uid},
         {"state", row.state},
         {"detail", row.detail},
         {"finalizers", Json::ArrayOf(row.finalizers)},
         {"holds", row.holds},
         {"cause", row.cause},
         {"problem", row.problem}}));
  }
  const Json whole = Json::Object({{"verdict", answer.advice.verdict},
                                   {"nextStep", answer.advice.next_step},
                                   {"command", answer.advice.command},
                                   {"partial", !answer.gaps.empty()},
                                   {"gaps", JsonOf(answer.gaps)},
                                   {"notes", Json::ArrayOf(answer.notes)},
                                   {"tree", tree},
                                   {"health", WordFor(answer.health)},
                                   {"problem", answer.problem}});
  return PrintableJson(whole.text()) + '\n';
}

std::string RenderDot(const Answer& answer) {
  // An object may have several rows: it is drawn once, from the one that says most.
  const auto weight = [](const Row& row) { return std::pair(row.holds, row.state != "repeated"); };
  std::map<gc::ObjectIdentity, size_t> nodes;
  for (size_t i = 0; i < answer.tree.size(); ++i) {
    size_t& best = nodes.try_emplace(answer.tree[i].object, i).first->second;
    if (weight(answer.tree[i]) > weight(answer.tree[best])) best = i;
  }
  std::string out =
      StrCat("strict digraph explanation {\n  label=\"", DotText(answer.advice.verdict),
             "\";\n  labelloc=t;\n  node [shape=box];\n");
  for (size_t i = 0; i < answer.tree.size(); ++i) {
    const Row& row = answer.tree[i];
    const size_t node = nodes.at(row.object);
    if (node == i) {
      out += StrCat("  n", i, " [label=\"", DotText(row.object.ToString()), "\\n",
                    DotText(FullDetail(row)), '"', i == 0 ? ", penwidth=2" : "",
                    row.cause ? ", color=red" : "", "];\n");
    }
    if (i == 0) continue;
    const size_t parent = nodes.at(answer.tree[row.parent].object);
    const bool upward = row.relation == Relation::kOwner;
    out += StrCat("  n", upward ? node : parent, " -> n", upward ? parent : node, " [label=\"",
                  WordsOf(upward ? Relation::kDependent : row.relation).verb, '"',
                  row.holds ? ", color=red" : "", "];\n");
  }
  return out + "}\n";
}

}  // namespace skiff::explain
