#include "pkg/controller/policy/autoscaler/metrics_client.h"

#include <algorithm>

#include "pkg/base/json_reader.h"
#include "pkg/base/json_value.h"
#include "pkg/base/timer.h"
#include "pkg/client/paths.h"
#include "pkg/controller/policy/selectors.h"

namespace skiff::controller::autoscaler {
namespace {

using api::Amount;

constexpr Duration kDeadline = 30s;
constexpr std::string_view kCustomGroup = "custom.metrics.k8s.io";

std::string_view ApiOf(const api::MetricSource& source) {
  if (source.type == "External") return "external";
  return source.type == "Pods" || source.type == "Object" ? "custom" : "resource";
}

Status FetchFailed(const api::MetricSource& source, const Status& cause) {
  return cause.In(StrCat("unable to fetch metrics from ", ApiOf(source), " metrics API"));
}

// An absent or dead metrics server is the usual failure, and gets a bare text from the API server.
// The words go into the status, so any but the reference's would rewrite it at a takeover.
Status InTheUsualWords(const Status& cause) {
  if (!cause.api().reason.empty() || (cause.code() != 404 && cause.code() != 503)) return cause;
  return Failed(StrCat(cause.code() == 404 ? "the server could not find the requested resource"
                                           : "the server is currently unable to handle the request",
                       " (get pods.metrics.k8s.io)"));
}

Status NoMetrics(const api::MetricSource& source) {
  return Failed(StrCat("no metrics returned from ", ApiOf(source), " metrics API"));
}

Result<Milli> CheckSample(const std::optional<Amount>& amount) {
  if (!amount) return Malformed("a sample is no quantity");
  // What an adapter makes of NaN, infinity or too large a number, when it converts to 64 bits.
  if (amount->milli() == INT64_MIN) return Malformed("a sample has overflowed in the adapter");
  return SampleOf(*amount);
}

std::string WithSelectors(std::string path, std::string_view labels, std::string_view of_metric) {
  if (!labels.empty()) path += "?labelSelector=" + UrlEscape(labels);
  if (of_metric.empty()) return path;
  return StrCat(path, labels.empty() ? '?' : '&', "metricLabelSelector=", UrlEscape(of_metric));
}

Result<std::string> Segment(std::string_view text) {
  if (client::IsPathSegment(text)) return UrlEscape(text);
  return Invalid(StrCat('"', text, "\" cannot be part of a URL's path"));
}

}  // namespace

Result<Readings> DecodePodMetrics(std::string_view body, const api::MetricSource& source) {
  const Result<JsonDocument> document = JsonDocument::Parse(body);
  if (!document) return FetchFailed(source, document.error());
  const std::vector<JsonView> items = (*document)["items"].Items();
  if (items.empty()) return NoMetrics(source);
  Readings readings;
  for (const JsonView item : items) {
    Sample sample{.timestamp = ParseTime(item["timestamp"].String()).value_or(Time()),
                  .window = ParseDuration(item["window"].String()).value_or(Duration())};
    bool counted = false;
    bool complete = true;
    for (const JsonView container : item["containers"].Items()) {
      if (!source.container.empty() && source.container != container["name"].String()) continue;
      const JsonView usage = container["usage"][source.name];
      complete = complete && !usage.IsNull();
      if (!complete) break;
      const Result<Milli> used =
          CheckSample(usage.Int() ? Amount::Count(*usage.Int()) : Amount::Parse(usage.String()));
      if (!used) return FetchFailed(source, used.error());
      sample.value += *used;
      counted = true;
    }
    if (counted && complete) readings.by_pod[item["metadata"]["name"].String()] = sample;
  }
  return readings;
}

Result<Readings> DecodeMetricValues(std::string_view body, const api::MetricSource& source) {
  const Result<JsonValue> list = JsonValue::Parse(body);
  if (!list) return FetchFailed(source, list.error());
  const JsonValue::Array* items = (*list)["items"].AsArray();
  if (items == nullptr || items->empty()) return NoMetrics(source);
  if (source.type == "Object" && items->size() != 1) {
    return FetchFailed(source, Malformed(StrCat(items->size(), " values came for one object")));
  }
  Readings readings;
  for (const JsonValue& item : *items) {
    // A quantity may also be a bare number.
    const JsonValue& value = item["value"];
    const Result<Milli> sample = CheckSample(
        Amount::Parse(value.AsString() != nullptr ? *value.AsString() : value.ToJson().text()));
    if (!sample) return FetchFailed(source, sample.error());
    readings.total += *sample;
    const std::string* name = item["describedObject"]["name"].AsString();
    if (source.type == "Pods" && name != nullptr) readings.by_pod[*name].value = *sample;
  }
  return readings;
}

Result<Readings> MetricsClient::Read(const api::MetricSource& source, const Symbol& ns,
                                     std::string_view pods, const std::stop_token& stop) {
  const Result<std::string> path = PathOf(source, ns, pods, stop);
  if (!path) return FetchFailed(source, path.error());

  // A request's own time limit would start afresh with each retry that an adapter asks for.
  std::stop_source ending;
  const std::stop_callback on_stop(stop, [&] { ending.request_stop(); });
  Timer deadline(clock_, [&] { ending.request_stop(); });
  deadline.Set(clock_.Now() + kDeadline);
  const Result<client::Reply> reply = client_.rest().Call({.path = *path}, ending.get_token());
  if (!reply && ending.stop_requested()) {
    return FetchFailed(source, {Fault::kTimeout, "no answer within " + FormatDuration(kDeadline)});
  }
  if (ApiOf(source) == "resource") {
    return reply ? DecodePodMetrics(reply->body, source)
                 : FetchFailed(source, InTheUsualWords(reply.error()));
  }
  return reply ? DecodeMetricValues(reply->body, source) : FetchFailed(source, reply.error());
}

Result<std::string> MetricsClient::PathOf(const api::MetricSource& source, const Symbol& ns,
                                          std::string_view pods, const std::stop_token& stop) {
  const std::string in_namespace = StrCat("/namespaces/", UrlEscape(ns), '/');
  if (ApiOf(source) == "resource") {
    return WithSelectors(StrCat("/apis/metrics.k8s.io/v1beta1", in_namespace, "pods"), pods, "");
  }
  const api::LabelSelector selector = source.selector.value_or(api::LabelSelector());
  if (Status checked = policy::CheckSelector(selector); !checked.ok()) return checked;
  const std::string series = policy::QueryForm(selector);
  const Result<std::string> metric = Segment(source.name);
  if (!metric) return metric.error();
  if (source.type == "External") {
    return WithSelectors(StrCat("/apis/external.metrics.k8s.io/v1beta1", in_namespace, *metric),
                         series, "");
  }

  const Result<std::string> version = CustomVersion(stop);
  if (!version) return version.error();
  const bool of_pods = source.type == "Pods";
  const Result<std::string> objects =
      of_pods ? Result<std::string>("pods/*") : ObjectPart(source.object, stop);
  if (!objects) return objects.error();
  return WithSelectors(StrCat(client::GroupVersionPath(kCustomGroup, *version), in_namespace,
                              *objects, '/', *metric),
                       of_pods ? pods : "", series);
}

Result<std::string> MetricsClient::ObjectPart(const api::KindAndName& object,
                                              const std::stop_token& stop) {
  const std::string_view group = api::GroupOf(object.api_version);
  // Whatever it names, an autoscaler sees the metrics of no namespace but its own.
  if (group.empty() && object.kind == "Namespace") return "metrics";
  const Result<std::string> name = Segment(object.name);
  if (!name) return name.error();
  const Result<api::Resource> resource = served_.FindKind(group, "", object.kind, stop);
  if (!resource) return resource.error();
  return StrCat(UrlEscape(resource->Name()), '/', *name);
}

Result<std::string> MetricsClient::CustomVersion(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  if (!custom_version_.empty() && clock_.Now() < version_expires_) return custom_version_;
  lock.Unlock();
  const Result<client::Reply> reply =
      discovery_.rest().Call({.path = StrCat("/apis/", kCustomGroup), .timeout = kDeadline}, stop);
  if (reply.status().IsNotFound()) return Failed(StrCat(kCustomGroup, " is not served"));
  if (!reply) return reply.error();
  const Result<JsonDocument> group = JsonDocument::Parse(reply->body);
  if (!group) return group.error();
  std::vector<JsonView> versions = (*group)["versions"].Items();
  versions.insert(versions.begin(), (*group)["preferredVersion"]);
  for (const JsonView entry : versions) {
    const std::string_view version = entry["version"].String();
    if (version != "v1beta2" && version != "v1beta1") continue;
    const MutexLock again(mutex_);
    version_expires_ = clock_.Now() + version_age_;
    return custom_version_ = version;
  }
  return Failed(StrCat(kCustomGroup, " is served at neither v1beta2 nor v1beta1"));
}

}  // namespace skiff::controller::autoscaler
