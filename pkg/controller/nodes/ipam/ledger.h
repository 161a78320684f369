#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "pkg/api/networking/cidr.h"

namespace skiff::controller::ipam {

// One range of the cluster, cut into blocks of a node's size, and how many hold each block. Its
// memory follows the holders, not the blocks. Not thread-safe.
class Ledger {
 public:
  struct Offer {
    api::Cidr block;
    std::uint64_t skipped = 0;  // Taken blocks between the cursor and this one.
  };

  // REQUIRES: `node_prefix` is from 0 to 32 bits longer than the range's, and fits an address.
  Ledger(const api::Cidr& range, int node_prefix);

  const api::Cidr& range() const { return range_; }
  std::uint64_t size() const { return size_; }
  std::uint64_t taken() const { return taken_; }

  // `cidr` may be any range. Each returns how many of the blocks that it overlaps became taken, or
  // free. Release only what is held.
  std::uint64_t Hold(const api::Cidr& cidr) { return Change(cidr, 1); }
  std::uint64_t Release(const api::Cidr& cidr) { return Change(cidr, -1); }

  // The first free block from the cursor on, going round at the end. So a freed block is used again
  // as late as possible, when the routes to it have gone.
  std::optional<Offer> FindFree() const;
  void MoveCursorPast(const api::Cidr& block);

 private:
  using Runs = std::map<std::uint64_t, int>;

  std::uint64_t Change(const api::Cidr& cidr, int by);
  std::uint64_t NumberOf(api::Cidr::Address address) const;
  Runs::iterator SplitAt(std::uint64_t number);
  void JoinAt(Runs::iterator run);

  api::Cidr range_;
  int node_prefix_;
  std::uint64_t size_;
  std::uint64_t taken_ = 0;
  std::uint64_t cursor_ = 0;
  // Each block has as many holders as the last entry at or before its number says. The entry at
  // `size_` only marks the end.
  Runs runs_;
};

}  // namespace skiff::controller::ipam
