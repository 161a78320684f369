#include "pkg/base/status.h"

#include <algorithm>
#include <ostream>

#include "pkg/base/strings.h"

namespace skiff {

Status::Status(Fault fault, std::string message)
    : fault_(fault), detail_(std::make_shared<ApiError>(ApiError{.message = std::move(message)})) {}

Status::Status(ApiError error)
    : fault_(Fault::kApi), detail_(std::make_shared<ApiError>(std::move(error))) {}

const ApiError& Status::api() const {
  static const ApiError kNoError;
  return detail_ ? *detail_ : kNoError;
}

bool Status::ProvesAbsent(std::string_view name) const {
  return IsNotFound() && !name.empty() && api().name == name;
}

bool Status::HasCause(std::string_view cause) const {
  return std::ranges::contains(api().causes, cause);
}

Status Status::In(std::string_view context) const {
  if (ok()) return *this;
  ApiError detail = api();
  detail.message = StrCat(context, ": ", detail.message);
  Status wrapped(std::move(detail));
  wrapped.fault_ = fault_;
  return wrapped;
}

std::ostream& operator<<(std::ostream& out, const Status& status) {
  if (status.ok()) return out << "ok";
  out << status.message();
  return status.code() == 0 ? out : out << " (" << status.code() << ")";
}

}  // namespace skiff
