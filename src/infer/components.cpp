// Connected components, as a union of the runs of one value along each row.
#include <map>
#include <numeric>

#include "voxtrain/infer/measure.hpp"

namespace voxtrain {
namespace {

struct Run {
  std::uint16_t first;
  std::uint16_t end;
  std::uint16_t value;
  std::uint32_t parent;
};

class Components {
 public:
  Components(const ValueMask& mask, const std::vector<int>& values) {
    std::vector<bool> is_wanted(max_label_value + 1);
    for (const int value : values) is_wanted[value] = true;
    const auto [slices, rows, width] = mask.extent;
    for (std::int64_t row = 0; row < std::int64_t{slices} * rows; ++row) {
      const std::uint16_t* line = &mask.values[row * width];
      for (int x = 0, end = 0; x < width; x = end) {
        while (end < width && line[end] == line[x]) ++end;
        if (is_wanted[line[x]])
          runs.push_back({static_cast<std::uint16_t>(x), static_cast<std::uint16_t>(end), line[x],
                          static_cast<std::uint32_t>(runs.size())});
      }
      row_starts.push_back(runs.size());
      const std::int64_t y = row % rows;
      if (y > 0) join_rows(row, row - 1);
      for (std::int64_t near = std::max<std::int64_t>(y - 1, 0);
           row >= rows && near <= y + 1 && near < rows; ++near)
        join_rows(row, row - rows - y + near);
    }
  }

  std::uint32_t root_of(std::uint32_t run) {
    while (runs[run].parent != run) run = runs[run].parent = runs[runs[run].parent].parent;
    return run;
  }

  std::vector<Run> runs;
  std::vector<std::uint32_t> row_starts{0};

 private:
  void join_rows(std::int64_t row, std::int64_t earlier) {
    std::uint32_t from = row_starts[earlier];
    for (std::uint32_t run = row_starts[row]; run < row_starts[row + 1]; ++run) {
      while (from < row_starts[earlier + 1] && runs[from].end < runs[run].first) ++from;
      for (std::uint32_t other = from;
           other < row_starts[earlier + 1] && runs[other].first <= runs[run].end; ++other) {
        if (runs[other].value == runs[run].value) runs[root_of(run)].parent = root_of(other);
      }
    }
  }
};

}  // namespace

bool keep_largest_components(ValueMask& mask, const std::vector<int>& values) {
  if (values.empty()) return false;
  Components found(mask, values);
  std::vector<std::uint32_t> sizes(found.runs.size());
  for (std::uint32_t run = 0; run < sizes.size(); ++run)
    sizes[found.root_of(run)] += found.runs[run].end - found.runs[run].first;
  std::map<int, std::uint32_t> largest;
  for (std::uint32_t run = 0; run < sizes.size(); ++run) {
    if (sizes[run] == 0) continue;
    std::uint32_t& best = largest.try_emplace(found.runs[run].value, run).first->second;
    if (sizes[run] > sizes[best]) best = run;
  }
  bool changed = false;
  for (std::size_t row = 0; row + 1 < found.row_starts.size(); ++row) {
    for (std::uint32_t run = found.row_starts[row]; run < found.row_starts[row + 1]; ++run) {
      const auto [first, end, value, parent] = found.runs[run];
      if (found.root_of(run) == largest[value]) continue;
      std::fill_n(&mask.values[row * mask.extent[2] + first], end - first, 0);
      changed = true;
    }
  }
  return changed;
}

}  // namespace voxtrain
