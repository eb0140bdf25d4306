#include "voxtrain/plan/fingerprints.hpp"

#include <algorithm>
#include <cmath>

namespace voxtrain {

template <>
h5::Id h5::type_of<Quartiles>() {
  return compound(sizeof(Quartiles), {{"low", offsetof(Quartiles, low), type_of<float>},
                                      {"median", offsetof(Quartiles, median), type_of<float>},
                                      {"high", offsetof(Quartiles, high), type_of<float>}});
}

std::vector<Quartiles> Fingerprints::norms(std::size_t count) const {
  std::vector<Quartiles> all;
  for (std::size_t measure = 0; measure < count && !hashes.empty(); ++measure) {
    std::vector<float> values;
    for (std::size_t row = 0; row < hashes.size(); ++row) {
      if (!std::isnan(of(row)[measure])) values.push_back(of(row)[measure]);
    }
    if (values.empty()) values.push_back(std::nanf(""));
    std::ranges::sort(values);
    // Rounded inwards, so that one odd case in three does not count.
    const std::size_t last = values.size() - 1;
    const std::size_t quarter = std::min((last + 3) / 4, last / 2);
    all.push_back({values[quarter], values[last / 2], values[last - quarter]});
  }
  return all;
}

void Lineage::add(const Lineage& more) {
  const auto unite = [](auto& all, const auto& added) {
    all.insert(all.end(), added.begin(), added.end());
    std::ranges::sort(all);
    all.erase(std::ranges::unique(all).begin(), all.end());
  };
  unite(cases, more.cases);
  unite(stores, more.stores);
  unite(group_keys, more.group_keys);
  has_gaps = has_gaps || more.has_gaps;
}

bool Lineage::has(std::uint64_t key) const { return std::ranges::binary_search(cases, key); }

void Lineage::write_to(h5::File& file) const {
  file.write("lineage/cases", cases, {.description = "A hash of each case that was trained on"});
  file.write("lineage/stores", stores, {.description = "The identities of their stores"});
  file.write("lineage/group_keys", group_keys,
             {.description = "The ids of the keys of their groups"});
  file.write("lineage/has_gaps", std::vector{static_cast<std::uint8_t>(has_gaps)},
             {.description = "Whether some of the cases cannot be recognised in another store"});
}

std::optional<Lineage> Lineage::read_from(const h5::File& file) {
  if (!file.has("lineage")) return std::nullopt;
  return Lineage{file.read<std::uint64_t>("lineage/cases"), file.read_texts("lineage/stores"),
                 file.read<std::uint8_t>("lineage/has_gaps") != std::vector<std::uint8_t>{0},
                 file.has("lineage/group_keys") ? file.read_texts("lineage/group_keys")
                                                : std::vector<std::string>()};
}

}  // namespace voxtrain
