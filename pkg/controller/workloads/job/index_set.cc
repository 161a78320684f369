#include "pkg/controller/workloads/job/index_set.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller::job {

IndexSet IndexSet::Parse(std::string_view text, Index completions) {
  IndexSet set;
  for (const std::string_view piece : Split(text, ',')) {
    const size_t hyphen = piece.find('-');
    const auto first = ParseNumber<Index>(piece.substr(0, hyphen));
    const auto last =
        hyphen == std::string_view::npos ? first : ParseNumber<Index>(piece.substr(hyphen + 1));
    if (!first || !last || *first > *last || *first >= completions) continue;
    set.ranges_.push_back({*first, std::min(*last, completions - 1)});
  }
  set.Merge();
  return set;
}

std::string IndexSet::ToString() const {
  std::string text;
  for (const auto& [first, last] : ranges_) {
    text += StrCat(text.empty() ? "" : ",", first);
    if (last > first) text += StrCat(last == first + 1 ? ',' : '-', last);
  }
  return text;
}

void IndexSet::Add(const std::vector<Index>& indexes) {
  if (indexes.empty()) return;
  for (const Index index : indexes) ranges_.push_back({index, index});
  Merge();
}

void IndexSet::Merge() {
  std::ranges::sort(ranges_, {}, &Range::first);
  std::vector<Range> merged;
  for (const Range& range : ranges_) {
    if (merged.empty() || range.first - 1 > merged.back().last) {
      merged.push_back(range);
    } else {
      merged.back().last = std::max(merged.back().last, range.last);
    }
  }
  ranges_ = std::move(merged);
}

Index IndexSet::FirstAbsent(Index from) const {
  const auto range = std::ranges::lower_bound(ranges_, from, {}, &Range::last);
  return range != ranges_.end() && range->first <= from ? range->last + 1 : from;
}

Index IndexSet::size() const {
  Index count = 0;
  for (const auto& [first, last] : ranges_) count += last - first + 1;
  return count;
}

Index IndexSet::CountShared(const IndexSet& other) const {
  IndexSet either = *this;
  either.ranges_.insert(either.ranges_.end(), other.ranges_.begin(), other.ranges_.end());
  either.Merge();
  return size() - (either.size() - other.size());
}

}  // namespace skiff::controller::job
