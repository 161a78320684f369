#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::controller::job {

using Index = std::int32_t;

// Indexes of a Job, held as ranges: a Job may have two thousand million.
class IndexSet {
 public:
  // From text such as "0,1,3-5". Drops what is malformed, or not below `completions`.
  static IndexSet Parse(std::string_view text, Index completions);
  // Spelled as the reference does: a run of two is "A,B".
  std::string ToString() const;

  void Add(const std::vector<Index>& indexes);
  bool Has(Index index) const { return FirstAbsent(index) != index; }
  // From `from` on.
  Index FirstAbsent(Index from) const;
  Index size() const;
  Index CountShared(const IndexSet& other) const;

 private:
  struct Range {
    Index first = 0;
    Index last = 0;
  };

  void Merge();

  std::vector<Range> ranges_;  // Ascending, with a gap between any two.
};

}  // namespace skiff::controller::job
