#pragma once

#include <memory>
#include <string>

#include "pkg/base/clock.h"
#include "pkg/client/client.h"
#include "pkg/client/event_recorder.h"

namespace skiff::client {

// A recorder that combines similar Events, counts repeats, limits their rate and sends them through
// `client`, on one thread that runs while there are any. `component` is their source.
//
// It records nothing in a dry run, and drops what the write gate refuses. Its destructor drops what
// is still queued, and waits for a request in flight. `client` and `clock` must outlive it.
std::unique_ptr<EventRecorder> MakeEventSender(Client& client, std::string component, Clock& clock);

}  // namespace skiff::client
