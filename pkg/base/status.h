#pragma once

#include <cstdint>
#include <expected>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace skiff {

enum class Fault : std::uint8_t {
  kNone,
  kApi,          // The server answered with an error.
  kUnreachable,  // No connection: the request was not sent.
  kBroken,       // The connection ended early: the request may have taken effect.
  kTimeout,      // Our deadline passed: the request may have taken effect.
  kMalformed,    // The reply could not be decoded.
  kCancelled,    // A stop was requested, or writing is not allowed.
  kInvalid,      // Bad input: trying again will not help.
  kOther,
};

// An error reply of the API server. A reply that is no Status has only a code and a message.
struct ApiError {
  int code = 0;
  std::string reason;
  std::string message;
  std::string name;                 // details.name
  std::vector<std::string> causes;  // details.causes[].reason
};

// Success, or what went wrong. Immutable and cheap to copy.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Fault fault, std::string message);
  explicit Status(ApiError error);

  bool ok() const { return fault_ == Fault::kNone; }
  Fault fault() const { return fault_; }
  const std::string& message() const { return api().message; }
  // The HTTP code of an error reply, otherwise 0.
  int code() const { return api().code; }
  const ApiError& api() const;

  // Any 404, also that of a path which is not served.
  bool IsNotFound() const { return code() == 404; }
  // The only 404 which proves that the object `name` does not exist.
  bool ProvesAbsent(std::string_view name) const;
  bool IsConflict() const { return code() == 409; }
  bool HasCause(std::string_view cause) const;

  // The same error, with "context: " before its message.
  Status In(std::string_view context) const;

 private:
  Fault fault_ = Fault::kNone;
  std::shared_ptr<const ApiError> detail_;
};

inline Status Invalid(std::string message) { return {Fault::kInvalid, std::move(message)}; }
inline Status Malformed(std::string message) { return {Fault::kMalformed, std::move(message)}; }
inline Status Failed(std::string message) { return {Fault::kOther, std::move(message)}; }
inline Status Cancelled() { return {Fault::kCancelled, "cancelled"}; }

std::ostream& operator<<(std::ostream& out, const Status& status);

// A std::expected to which a failed Status converts, so that `return status;` works.
template <class T>
class [[nodiscard]] Result : public std::expected<T, Status> {
 public:
  using std::expected<T, Status>::expected;
  Result(Status error) : std::expected<T, Status>(std::unexpect, std::move(error)) {}

  // Success where there is a value.
  Status status() const { return this->has_value() ? Status() : this->error(); }
};

}  // namespace skiff
