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

TEST(Question, IsReadAsKubectlWould) {
  for (const auto& [line, wanted] : Table{
           {"explain cm/a", "cm a  "},
           {"-n shop explain cm a --context=c", "cm a shop c"},
           {"explain -nshop cm/a -o=json", "cm a shop "},
           {"explain --namespace shop role -- -a", "role -a shop "},
           {"explain cm", "name one object, as TYPE/NAME or TYPE NAME; see --help"},
           {"explain cm/a cm/b", "name one object, as TYPE/NAME or TYPE NAME; see --help"},
           {"cm/a", "the only command is explain; see --help"},
           {"explain cm/a -n", "-n needs a value"},
           {"explain cm/a -o yaml", "-o takes text, json or dot, not \"yaml\""},
           {"explain cm/a --contxt=c", "unknown flag --contxt; did you mean --context?"},
           {"explain cm/a --request-timeout=x",
            "--request-timeout takes a positive duration, such as 30s"},
       }) {
    const Result<Question> read = ParseQuestion(Words(line));
    EXPECT_EQ(read ? StrCat(read->type, ' ', read->name, ' ', read->ns, ' ', read->context)
                   : read.error().message(),
              wanted);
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
