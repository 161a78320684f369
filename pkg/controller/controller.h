#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/cache/factory.h"
#include "pkg/client/client.h"
#include "pkg/client/event_recorder.h"
#include "pkg/settings/setting.h"
#include "pkg/workqueue/workers.h"

namespace skiff::controller {

// What a controller is built from. Everything that it refers to outlives the controller; the
// Context itself does not.
struct Context {
  std::string_view name;
  const settings::Values& settings;
  Clock& clock;
  metrics::Registry& metrics;
  cache::SharedInformerFactory& informers;
  client::EventRecorder& events;
  client::Client& client;  // The controller's own identity and rate limit.
  // The manager's identity, which may list everything, for reads that the controller's role lacks.
  client::Client& reader;
  client::Client& discovery;
  // Another client of the controller's identity, with a rate limit of its own.
  std::function<client::Client&()> new_client;

  // The informers that Run waits for.
  std::vector<std::shared_ptr<cache::Informer>> required;

  template <class T>
  cache::Lister<T> Require() {
    cache::Lister<T> lister = informers.For<T>();
    required.push_back(lister.informer());
    return lister;
  }

  // For a resource that an older server lacks. Run waits for its first list only until that fails,
  // and /readyz not at all. So the cache says nothing until its informer HasSynced; handlers then
  // see every object as added, just before that turns true.
  template <class T>
  cache::Lister<T> Optional() {
    cache::Lister<T> lister = informers.For<T>();
    lister.informer()->SetOptional();
    return lister;
  }

  workqueue::WorkQueue MakeQueue(workqueue::QueueOptions options) const {
    options.controller = name;
    return {std::move(options), clock, metrics};
  }
};

struct DebugPage {
  std::string content_type;
  std::string body;
};

// The constructor asks for informers and adds indexes and handlers. It starts nothing.
class Controller {
 public:
  virtual ~Controller() = default;

  // Keeps state current that needs more than handlers. Runs on leader and standby alike, on a
  // thread of its own, once the factory has started. It writes nothing.
  virtual void Observe(const std::stop_token& /*stop*/) {}

  // Whether that state is ready for a takeover. /readyz asks, on any thread.
  virtual bool IsWarm() const { return true; }

  // Runs on the leader, once its informers are proved to be no older than the takeover. Queues are
  // closed before, so it starts its workers and then queues its work from the caches. It lasts
  // until `stop`, or returns as soon as it has started Workers that the controller owns.
  virtual void Run(const std::stop_token& stop) = 0;

  // Answers GET /debug/controllers/NAME/PAGE, on any thread. Nothing means 404.
  virtual std::optional<DebugPage> Debug(std::string_view /*page*/,
                                         const std::multimap<std::string, std::string>& /*query*/) {
    return std::nullopt;
  }
};

// One rule of RBAC. "*" stands for every group, or every resource.
struct Right {
  std::string_view group;                   // Empty for the core group.
  std::vector<std::string_view> resources;  // "pods", "pods/status"
  std::vector<std::string_view> verbs;
};

// What informers need. They run with the manager's identity.
inline Right ToWatch(std::string_view group, std::vector<std::string_view> resources) {
  return {group, std::move(resources), {"list", "watch"}};
}
inline Right ToRecordEvents() { return {"", {"events"}, {"create", "patch"}}; }

// All that the manager knows of a controller. Each folder offers `Definition Define()`.
struct Definition {
  std::string_view name;  // In --controllers.
  std::string_view alias;
  std::string_view client_name;  // Its User-Agent suffix and ServiceAccount.
  std::string_view event_source;
  double qps_factor = 1;
  int burst_factor = 1;
  std::vector<settings::AnySetting> settings;  // Two controllers may list the same one.
  // Where given, the controller runs only while this is true.
  std::optional<settings::Setting<bool>> enabled;
  std::unique_ptr<Controller> (*create)(Context& context) = nullptr;
  // All that it asks of the API server. The chart's RBAC is generated from this.
  std::vector<Right> rights;
  // What a setting's range cannot say: that flags fit together, that a file can be used. It is
  // called at the start, if the controller is enabled, and not for --print-config. An error names
  // the flag, and stops the start.
  Status (*check)(const settings::Values& settings) = nullptr;
  // It asks for informers as discovery finds resources, so a takeover waits for all of them.
  bool watches_every_resource = false;
};

template <class T>
std::unique_ptr<Controller> Create(Context& context) {
  return std::make_unique<T>(context);
}

}  // namespace skiff::controller
