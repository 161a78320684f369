#include "pkg/controller/cleanup/garbagecollector/dot.h"

#include <algorithm>
#include <set>

#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {
namespace {

// For a place between double quotes.
std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : EscapeControls(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

void AppendNode(std::string& out, const DrawnNode& drawn) {
  const ObjectIdentity& identity = drawn.node.identity;
  const std::string_view group = api::GroupOf(identity.api_version);
  const std::string_view api_version = identity.api_version;
  const std::string_view version = api_version.substr(api_version.find('/') + 1);

  std::vector<std::string_view> conditions;
  if (drawn.node.terminating) conditions.emplace_back("beingDeleted");
  if (drawn.node.has_waited) conditions.emplace_back("deletingDependents");
  if (drawn.is_virtual) conditions.emplace_back("virtual");
  if (drawn.missing) conditions.emplace_back("missingFromGraph");
  std::vector<std::string> label = {
      StrCat("uid=", identity.uid), StrCat("namespace=", identity.ns),
      StrCat(identity.kind, '.', version, group.empty() ? "" : ".", group, '/', identity.name)};
  if (!conditions.empty()) label.push_back(Join(conditions, ","));

  out += StrCat("  \"", Escape(identity.uid), "\" [\n    label=\"");
  for (const std::string& line : label) out += StrCat(Escape(line), "\\n");
  out += "\"\n";
  const auto text = [&](std::string_view name, std::string_view value) {
    out += StrCat("    ", name, "=\"", Escape(value), "\"\n");
  };
  const auto flag = [&](std::string_view name, bool set) { text(name, set ? "true" : "false"); };
  text("group", group);
  text("version", version);
  text("kind", identity.kind);
  text("namespace", identity.ns);
  text("name", identity.name);
  text("uid", identity.uid);
  flag("missing", drawn.missing);
  flag("beingDeleted", drawn.node.terminating);
  flag("deletingDependents", drawn.node.has_waited);
  flag("virtual", drawn.is_virtual);
  out += "  ];\n";
}

}  // namespace

std::string ToDot(std::vector<DrawnNode> nodes) {
  std::ranges::sort(nodes, {},
                    [](const DrawnNode& drawn) { return drawn.node.identity.uid.view(); });
  std::string out = "strict digraph full {\n  // Node definitions.\n";
  for (const DrawnNode& drawn : nodes) AppendNode(out, drawn);
  out += "  // Edge definitions.\n";
  for (const DrawnNode& drawn : nodes) {
    std::set<std::string_view> owners;
    for (const api::OwnerReference& owner : drawn.node.owners) owners.insert(owner.uid);
    for (const std::string_view owner : owners) {
      out += StrCat("  \"", Escape(drawn.node.identity.uid), "\" -> \"", Escape(owner), "\";\n");
    }
  }
  out += "}\n";
  return out;
}

}  // namespace skiff::controller::garbagecollector
