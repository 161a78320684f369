#include "pkg/explain/command.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "pkg/base/strings.h"
#include "pkg/base/threads.h"
#include "pkg/client/http_transport.h"
#include "pkg/client/kubeconfig.h"
#include "pkg/explain/explain.h"
#include "pkg/explain/gather.h"
#include "pkg/explain/listing.h"
#include "pkg/explain/question.h"
#include "pkg/explain/render.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr std::string_view kUsage =
    R"(Tells why an object is not running, not reachable or not gone, down to the root cause.
It only reads.

Usage: skiff explain TYPE/NAME... | TYPE NAME... | TYPE -l SELECTOR   these objects
       skiff explain [TYPE] [-l SELECTOR] [-A]                        all that is stuck
       kubectl skiff explain ...                  (with skiff linked as kubectl-skiff)

Examples:
  skiff explain -A
  skiff explain deploy/web -n shop
  skiff explain pods -l app=web -n shop -o yaml
  skiff explain namespace/shop

Flags:
  -n, --namespace NAME       Default: the context's.
  -A, --all-namespaces       All namespaces, and what belongs to none.
  -l, --selector SELECTOR    Only objects with these labels.
  -o, --output FORMAT        text (the default), json, yaml or dot.
  --kubeconfig FILE          Default: KUBECONFIG, or else ~/.kube/config.
  --context NAME             Default: the current one.
  --as USER                  Read as this user; also --as-group and --as-uid.
  --request-timeout TIME     For each request: 30, 2m, or 0 for none. Default: 5s.
)";

// Somebody is waiting, and a partial answer now is worth more than a whole one much later.
class ImpatientTransport : public client::Transport {
 public:
  ImpatientTransport(std::shared_ptr<client::Transport> inner, Duration timeout)
      : inner_(std::move(inner)), timeout_(timeout) {}

  Status Exchange(const client::HttpRequest& request, const client::ReplyHandler& handler,
                  const std::stop_token& stop) override {
    client::HttpRequest hurried = request;
    hurried.timeout = timeout_;
    const auto on_head = [&](client::ReplyHead head) {
      if (head.retry_after_seconds > 1) head.retry_after_seconds = 1;
      return handler.on_head(head);
    };
    return inner_->Exchange(hurried, {.on_head = on_head, .on_data = handler.on_data}, stop);
  }
  std::string host() const override { return inner_->host(); }

 private:
  const std::shared_ptr<client::Transport> inner_;
  const Duration timeout_;
};

bool IsTerminal(int descriptor, const client::Environment& environment) {
  const auto term = environment.find("TERM");
  return isatty(descriptor) != 0 && (term == environment.end() || term->second != "dumb");
}

void ShowProgress(const std::stop_token& stop, const std::string& host) {
  int seconds = 0;
  while (SystemClock().Sleep(1s, stop)) {
    std::cerr << StrCat("\rReading from ", Printable(host), "… ", ++seconds, 's');
  }
  if (seconds > 0) std::cerr << "\r\x1b[K";
}

// A suggested command must reach the cluster that was asked about, as the same user.
std::string ClusterFlags(const Question& question) {
  std::string flags;
  const auto add = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) flags += StrCat(' ', flag, ' ', ShellQuote(value));
  };
  add("--kubeconfig", question.kubeconfig);
  add("--context", question.context);
  add("--as", question.as);
  add("--as-uid", question.as_uid);
  for (const std::string& group : question.as_groups) add("--as-group", group);
  return flags;
}

Status Impersonate(const Question& question, client::Config& config) {
  if (question.as.empty()) return {};
  if (!config.server.tls) return Invalid("--as needs a server with https://");
  config.impersonation = {{"Impersonate-User", question.as}};
  if (!question.as_uid.empty())
    config.impersonation.emplace_back("Impersonate-Uid", question.as_uid);
  for (const std::string& group : question.as_groups)
    config.impersonation.emplace_back("Impersonate-Group", group);
  return {};
}

// As with kubectl, an object that cannot be read does not keep back the answers about others.
struct Response {
  std::string text;
  std::vector<Status> errors;
};

class Responder {
 public:
  Responder(const Question& question, client::Client& client, const client::Discovery& discovery,
            const Symbol& ns, bool colour)
      : question_(question),
        gather_{.client = client, .clock = SystemClock(), .discovery = discovery},
        selection_{.ns = question.all_namespaces ? Symbol() : ns, .labels = question.labels},
        cluster_(Source::Of(client), question.all_namespaces),
        colour_(colour) {}

  Response Respond() && {
    const Status status = question_.lists()         ? AddListing()
                          : question_.names.empty() ? AddSelected()
                                                    : Status();
    if (!status.ok()) errors_.push_back(status);
    for (const Name& name : question_.names) {
      const Result<api::Resource> type = ResolveType(gather_.discovery, name.type);
      const Status added =
          type ? AddAnswers(gather_.Named(*type, {.ns = selection_.ns, .name = name.name}))
               : type.error();
      if (!added.ok()) errors_.push_back(added);
    }
    if (parts_.empty() || !IsStructured()) return {.text = Join(parts_, "\n"), .errors = errors_};
    // The form follows the question, and not how many objects happen to match it.
    const bool several = !question_.lists() && question_.names.size() != 1;
    for (std::string& part : parts_) part.pop_back();
    Result<std::string> text =
        several ? StrCat(R"({"items":[)", Join(parts_, ","), "]}\n") : parts_[0] + '\n';
    if (question_.output == Output::kYaml) text = AsYaml(*text);
    if (!text) errors_.push_back(text.error());
    return {.text = std::move(text).value_or(""), .errors = errors_};
  }

 private:
  bool IsStructured() const {
    return question_.output == Output::kJson || question_.output == Output::kYaml;
  }

  Status AddListing() {
    std::optional<api::Resource> type;
    client::Selection selection = selection_;
    if (!question_.type.empty()) {
      const Result<api::Resource> resolved = ResolveType(gather_.discovery, question_.type);
      if (!resolved) return resolved.error();
      type = *resolved;
      if (!type->namespaced) selection.ns = {};
    }
    const Result<Snapshot> snapshot = gather_.Deletions(type, selection);
    if (!snapshot) return snapshot.error();
    Judge judge(cluster_, snapshot->now);
    Listing listing = ListStuck(*snapshot, judge, type, selection);
    for (RootCause& cause : listing.causes) {
      if (!cause.advice.command.empty()) cause.advice.command += ClusterFlags(question_);
    }
    parts_.push_back(IsStructured() ? RenderJson(listing) : RenderText(listing, colour_));
    return {};
  }

  Status AddSelected() {
    const Result<api::Resource> type = ResolveType(gather_.discovery, question_.type);
    return type ? AddAnswers(gather_.Selected(*type, selection_)) : type.error();
  }

  Status AddAnswers(const Result<Snapshot>& snapshot) {
    if (!snapshot) return snapshot.error();
    const Family family(*snapshot);
    Judge judge(cluster_, snapshot->now);
    for (const Item* subject : snapshot->Subjects()) {
      const Answer answer = Explain(family, *subject, judge, ClusterFlags(question_));
      parts_.push_back(IsStructured()                     ? RenderJson(answer)
                       : question_.output == Output::kDot ? RenderDot(answer)
                                                          : RenderText(answer, colour_));
    }
    return {};
  }

  const Question& question_;
  const Gather gather_;
  const client::Selection selection_;
  Cluster cluster_;
  const bool colour_;
  std::vector<std::string> parts_;
  std::vector<Status> errors_;
};

Result<Response> Respond(std::span<const std::string> arguments, const std::string& user_agent) {
  const Result<Question> question = ParseQuestion(arguments);
  if (!question) return question.error();
  if (question->help) return Response{.text = std::string(kUsage)};
  client::Environment environment = client::ProcessEnvironment();
  Clock& clock = SystemClock();
  const Result<client::CommandConfig> config = LoadAccess(*question, clock);
  if (!config) return config.error();
  const auto transport = client::MakeHttpTransport(config->config);
  if (!transport) return transport.error();
  client::WriteGate never([] { return false; });
  metrics::Registry metrics;
  client::Client client(std::make_shared<ImpatientTransport>(*transport, question->request_timeout),
                        {.user_agent = user_agent, .qps = -1, .retries = 2, .gate = &never}, clock,
                        metrics);
  std::stop_source answered;
  ThreadGroup progress;
  if (IsTerminal(STDERR_FILENO, environment)) {
    // The answer comes without it too.
    static_cast<void>(
        progress.Start([&] { ShowProgress(answered.get_token(), (*transport)->host()); }));
  }
  const bool colour = IsTerminal(STDOUT_FILENO, environment) && environment["NO_COLOR"].empty();
  const Result<client::Discovery> discovery = client::Discover(client, {});
  const bool refused = discovery.status().code() == 401 || discovery.status().code() == 403;
  Response response =
      discovery ? Responder(*question, client, *discovery,
                            question->ns.empty() ? config->ns : question->ns, colour)
                      .Respond()
                : Response{.errors = {discovery.error().In(refused ? "the cluster refuses us"
                                                                   : "cannot reach the cluster")}};
  answered.request_stop();
  return response;
}

}  // namespace

Result<client::CommandConfig> LoadAccess(const Question& question, Clock& clock) {
  const bool has_terminal = isatty(STDIN_FILENO) == 1;
  Result<client::CommandConfig> config =
      client::LoadCommandConfig({.kubeconfig = question.kubeconfig,
                                 .context = question.context,
                                 .has_terminal = has_terminal},
                                clock);
  if (!config) return config;
  if (Status status = Impersonate(question, config->config); !status.ok()) return status;
  // A plugin may ask questions. They come before any time-out runs or any progress is shown.
  if (has_terminal && config->config.server.tls && config->config.credentials) {
    if (const auto login = config->config.credentials->Get({}); !login) return login.error();
  }
  return config;
}

bool IsCommand(std::string_view program, std::span<const std::string> arguments) {
  return program.substr(program.rfind('/') + 1) == "kubectl-skiff" ||
         (!arguments.empty() && arguments.front() == "explain");
}

int RunCommand(std::span<const std::string> arguments, const std::string& user_agent) {
  Result<Response> response = Respond(arguments, user_agent);
  if (!response) response = Response{.errors = {response.error()}};
  // No socket is left, and `| head` should end us in silence.
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  if (!(std::cout << response->text << std::flush))
    response->errors.push_back(Failed("cannot write to stdout"));
  for (const Status& error : response->errors)
    std::cerr << "skiff explain: " << Printable(error.message()) << '\n';
  return response->errors.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace skiff::explain
