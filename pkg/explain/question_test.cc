#include "pkg/explain/question.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/explain/command.h"

namespace skiff::explain {
namespace {

using Table = std::vector<std::pair<std::string_view, std::string_view>>;

std::vector<std::string> Words(std::string_view line) {
  const std::vector<std::string_view> words = Split(line, ' ');
  return {words.begin(), words.end()};
}

std::string Summary(const Question& question) {
  std::vector<std::string> parts;
  parts.reserve(question.names.size());
  for (const Name& name : question.names) parts.push_back(StrCat(name.type, '/', name.name));
  parts.insert(
      parts.end(),
      {question.type, question.labels, question.all_namespaces ? "everywhere" : "", question.ns,
       question.context, question.as, StrCat(question.request_timeout / 1s, 's')});
  std::erase(parts, "");
  return Join(parts, " ");
}

TEST(Question, IsReadAsKubectlWould) {
  for (const auto& [line, wanted] : Table{
           {"explain cm/a", "cm/a 5s"},
           {"-n shop explain cm a b --context=c", "cm/a cm/b shop c 5s"},
           {"explain -nshop cm/a secret/b -o=json", "cm/a secret/b shop 5s"},
           {"explain --namespace shop role -- -a", "role/-a shop 5s"},
           {"explain cm -lapp=web --request-timeout=30", "cm app=web 30s"},
           {"explain -Aoyaml --as me --request-timeout 2m", "everywhere me 120s"},
           {"explain cm/a b", "name objects as TYPE/NAME... or as TYPE NAME...; see --help"},
           {"explain cm a -l x", "give names or -l, not both"},
           {"explain cm a -A", "a name needs its namespace: give -n in place of -A"},
           {"explain -A -o dot", "-o dot needs an object to draw"},
           {"explain --as-group g", "--as-group and --as-uid need --as"},
           {"explain --as a\nb", "--as and its like take no control characters"},
           {"cm/a", "give a command, such as explain; see --help"},
           {"explain cm/a -n", "-n needs a value"},
           {"explain cm/a -o wide", "-o takes text, json, yaml or dot, not \"wide\""},
           {"explain cm/a --contxt=c", "unknown flag --contxt; did you mean --context?"},
           {"explain cm/a --request-timeout=x",
            "--request-timeout takes seconds or a duration, such as 30 or 2m"},
       }) {
    const Result<Question> read = ParseQuestion(Words(line));
    EXPECT_EQ(read ? Summary(*read) : read.error().message(), wanted);
  }
}

TEST(Question, ThePluginNeverStartsTheDaemon) {
  EXPECT_TRUE(IsCommand("/bin/kubectl-skiff", {}));
  EXPECT_TRUE(IsCommand("kubectl-skiff", Words("--dry-run")));
  EXPECT_TRUE(IsCommand("skiff", Words("explain")));
  EXPECT_FALSE(IsCommand("/kubectl-skiff/skiff", Words("--config explain")));
}

TEST(Question, TypesHaveManyNames) {
  const client::Discovery discovery{
      .served = {
          {.resource = {"", "v1", "services", "Service"}, .short_names = {"svc", "widget"}},
          {.resource = {"a.io", "v2", "services", "Service"}},
          {.resource = {"a.io", "v1", "services", "Service"}},
          {.resource = {"a.io", "v1", "widgets", "Widget"}},
      }};
  for (const auto& [type, wanted] : Table{
           {"SVC", "services v1"},
           {"Service", "services v1"},
           {"services.v1.", "services v1"},
           {"service.a.io", "services a.io/v2"},
           {"services.v1.a.io", "services a.io/v1"},
           {"widget", "widgets a.io/v1"},
           {"servce", "the cluster has no type \"servce\"; did you mean service?"},
           {"widgets.b.io", "the cluster has no type \"widgets.b.io\"; did you mean widgets.a.io?"},
           {"elephant", "the cluster has no type \"elephant\"; kubectl api-resources lists them"},
       }) {
    const Result<api::Resource> found = ResolveType(discovery, type);
    EXPECT_EQ(found ? StrCat(found->plural, ' ', found->ApiVersion()) : found.error().message(),
              wanted);
  }
}

}  // namespace
}  // namespace skiff::explain
