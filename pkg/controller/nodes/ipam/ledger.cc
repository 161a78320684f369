#include "pkg/controller/nodes/ipam/ledger.h"

#include <algorithm>
#include <iterator>

namespace skiff::controller::ipam {
namespace {

constexpr int kEnd = -1;

}  // namespace

Ledger::Ledger(const api::Cidr& range, int node_prefix)
    : range_(range),
      node_prefix_(node_prefix),
      size_(std::uint64_t{1} << (node_prefix - range.prefix)),
      runs_{{0, 0}, {size_, kEnd}} {}

std::uint64_t Ledger::NumberOf(api::Cidr::Address address) const {
  return static_cast<std::uint64_t>((address - range_.first) >>
                                    (range_.address_bits() - node_prefix_));
}

Ledger::Runs::iterator Ledger::SplitAt(std::uint64_t number) {
  return runs_.try_emplace(number, std::prev(runs_.upper_bound(number))->second).first;
}

void Ledger::JoinAt(Runs::iterator run) {
  if (run != runs_.begin() && std::prev(run)->second == run->second) runs_.erase(run);
}

std::uint64_t Ledger::Change(const api::Cidr& cidr, int by) {
  // Two ranges overlap only if one lies in the other.
  if (!range_.Contains(cidr) && !cidr.Contains(range_)) return 0;
  const auto begin = SplitAt(NumberOf(std::max(cidr.first, range_.first)));
  const auto end = SplitAt(NumberOf(std::min(cidr.last(), range_.last())) + 1);
  std::uint64_t flipped = 0;
  for (auto run = begin; run != end; ++run) {
    if (run->second == 0 || run->second + by == 0) flipped += std::next(run)->first - run->first;
    run->second += by;
  }
  JoinAt(end);
  JoinAt(begin);
  taken_ = by > 0 ? taken_ + flipped : taken_ - flipped;
  return flipped;
}

std::optional<Ledger::Offer> Ledger::FindFree() const {
  if (taken_ == size_) return std::nullopt;
  auto run = std::prev(runs_.upper_bound(cursor_));
  std::uint64_t number = cursor_;
  while (run->second != 0) {
    run = run->second == kEnd ? runs_.begin() : std::next(run);
    number = run->first;
  }
  const auto offset = api::Cidr::Address{number} << (range_.address_bits() - node_prefix_);
  return Offer{
      .block = {.first = range_.first + offset, .prefix = node_prefix_, .ipv6 = range_.ipv6},
      .skipped = (number + size_ - cursor_) % size_};
}

void Ledger::MoveCursorPast(const api::Cidr& block) {
  cursor_ = (NumberOf(block.first) + 1) % size_;
}

}  // namespace skiff::controller::ipam
