#pragma once

#include <stop_token>
#include <vector>

#include "pkg/base/clock.h"
#include "pkg/client/client.h"
#include "pkg/controller/cleanup/namespaces/plan.h"

namespace skiff::controller::namespaces {

// One attempt to delete all that a terminating namespace holds, pods first.
class Sweep {
 public:
  // The sweep ends on `abort`, and requests that itself when it finds `space` gone or replaced by a
  // namesake. What it found means nothing then.
  Sweep(client::Client& client, const Clock& clock, const api::Namespace& space,
        std::stop_source& abort)
      : client_(client), clock_(clock), space_(space), abort_(abort), stop_(abort.get_token()) {}

  Findings Run(const Targets& targets);

 private:
  Leftover Clear(const client::ServedResource& target);
  // Tells the list's resourceVersion through `version`, if that is given.
  Result<std::vector<Item>> List(const client::ServedResource& target, Symbol* version = nullptr);
  // `version` is empty where the resource could not be listed.
  Status DeleteAll(const client::ServedResource& target, const Symbol& version);
  // `refusal` is the answer to the deletion of the collection.
  Status DeleteOneByOne(const client::ServedResource& target, const Status& refusal);
  Status ConfirmNamespace();

  client::Client& client_;
  const Clock& clock_;
  const api::Namespace& space_;
  std::stop_source& abort_;
  const std::stop_token stop_;
};

}  // namespace skiff::controller::namespaces
