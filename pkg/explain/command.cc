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
#include "pkg/explain/question.h"
#include "pkg/explain/render.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr std::string_view kUsage =
    R"(Tells why an object is still there, or why a Service sends no traffic. It only reads.

Usage: skiff explain TYPE/NAME [FLAG]...
       kubectl skiff explain TYPE NAME [FLAG]...   (with skiff linked as kubectl-skiff)

Examples:
  skiff explain namespace/shop
  skiff explain deploy/web -n shop
  skiff explain svc web -n shop -o json

Flags:
  -n, --namespace NAME       Default: the context's.
  -o, --output FORMAT        text (the default), json or dot.
  --kubeconfig FILE          Default: KUBECONFIG, or else ~/.kube/config.
  --context NAME             Default: the current one.
  --request-timeout DURATION For each request. Default: 5s.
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

// A suggested command must reach the cluster that was asked about.
std::string ClusterFlags(const Question& question) {
  return StrCat(
      question.kubeconfig.empty() ? "" : " --kubeconfig " + ShellQuote(question.kubeconfig),
      question.context.empty() ? "" : " --context " + ShellQuote(question.context));
}

Result<Snapshot> Read(const Question& question, const client::Environment& environment,
                      const std::string& user_agent) {
  Clock& clock = SystemClock();
  const Result<client::CommandConfig> config = client::LoadCommandConfig(
      {.kubeconfig = question.kubeconfig, .context = question.context, .environment = environment},
      clock);
  if (!config) return config.error();
  const auto transport = client::MakeHttpTransport(config->config);
  if (!transport) return transport.error();
  client::WriteGate never([] { return false; });
  metrics::Registry metrics;
  client::Client client(std::make_shared<ImpatientTransport>(*transport, question.request_timeout),
                        {.user_agent = user_agent, .qps = -1, .retries = 2, .gate = &never}, clock,
                        metrics);
  std::stop_source gathered;
  ThreadGroup progress;
  if (IsTerminal(STDERR_FILENO, environment)) {
    // The answer comes without it too.
    static_cast<void>(
        progress.Start([&] { ShowProgress(gathered.get_token(), (*transport)->host()); }));
  }
  auto snapshot =
      Gather(client, clock, question.type,
             {.ns = question.ns.empty() ? config->ns : question.ns, .name = question.name});
  gathered.request_stop();
  return snapshot;
}

Result<std::string> Respond(std::span<const std::string> arguments, const std::string& user_agent) {
  const Result<Question> question = ParseQuestion(arguments);
  if (!question) return question.error();
  if (question->help) return std::string(kUsage);
  client::Environment environment = client::ProcessEnvironment();
  const Result<Snapshot> snapshot = Read(*question, environment, user_agent);
  if (!snapshot) return snapshot.error();
  Answer answer = Explain(*snapshot);
  if (!answer.advice.command.empty()) answer.advice.command += ClusterFlags(*question);
  if (question->output == Output::kJson) return RenderJson(answer);
  if (question->output == Output::kDot) return RenderDot(answer);
  return RenderText(answer,
                    IsTerminal(STDOUT_FILENO, environment) && environment["NO_COLOR"].empty());
}

}  // namespace

bool IsCommand(std::string_view program, std::span<const std::string> arguments) {
  return program.substr(program.rfind('/') + 1) == "kubectl-skiff" ||
         (!arguments.empty() && arguments.front() == "explain");
}

int RunCommand(std::span<const std::string> arguments, const std::string& user_agent) {
  const Result<std::string> text = Respond(arguments, user_agent);
  // No socket is left, and `| head` should end us in silence.
  static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
  if (text && std::cout << *text << std::flush) return EXIT_SUCCESS;
  std::cerr << "skiff explain: "
            << (text ? "cannot write to stdout" : Printable(text.error().message())) << '\n';
  return EXIT_FAILURE;
}

}  // namespace skiff::explain
