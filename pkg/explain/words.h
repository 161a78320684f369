#pragma once

// The pieces that sentences and suggested commands are made of.

#include <string>
#include <string_view>

#include "pkg/explain/snapshot.h"

namespace skiff::explain {

// Escapes whatever a terminal would obey or hide: controls, changes of direction, broken UTF-8.
std::string Printable(std::string_view text);
// The same for JSON text, whose meaning it keeps.
std::string PrintableJson(std::string_view json);
// One word for a shell, which Printable leaves as it is.
std::string ShellQuote(std::string_view word);

// "45s", "12m", "3h", "20d"
std::string Rough(Time::duration span);
// "1 pod", "2 pods"
std::string Count(size_t count, std::string_view noun);
// Somebody else's message, as part of a sentence: one line, not too long, and without a full stop.
std::string Excerpt(std::string_view message);
// The text between `before` and the next of `ends`. Empty where `before` is not in it.
std::string_view After(std::string_view text, std::string_view before, std::string_view ends);
// "Secret key", with the namespace only if that is not `home`.
std::string Label(const gc::ObjectIdentity& object, const Symbol& home);

// "skiff explain", after "kubectl" where that has the plugin.
const std::string& ExplainWords();
// "WORDS TYPE/NAME -n NAMESPACE"
std::string CommandFor(std::string_view words, const api::Resource& resource,
                       const api::ObjectKey& key);
std::string Kubectl(std::string_view verb, const api::Resource& resource,
                    const api::ObjectKey& key);
std::string Kubectl(std::string_view verb, const Item& item);
std::string SkiffExplain(const Item& item);
// For all that is stuck in that namespace.
std::string SkiffExplainAllIn(std::string_view ns);

// These commands fail, and change nothing, if the object has been replaced by a namesake meanwhile,
// or its list has shifted.
std::string RemoveAllOwnersCommand(const Item& item);
std::string RemoveFinalizerCommand(const Item& item, size_t index);
std::string RemoveOwnerCommand(const Item& item, size_t index);
std::string UnblockOwnerCommand(const Item& item, size_t index);

}  // namespace skiff::explain
