#pragma once

#include "voxtrain/pack/pack.hpp"

#include "support/support.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/pack/phantoms.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain::testing {

namespace fs = std::filesystem;

class Pack : public ::testing::Test {
 protected:
  Pack() {
    write_phantoms(cluster(),
                   {.folder = options.dataset.path, .cases = 6, .size = extent, .channels = 2});
  }

  [[nodiscard]] Path image(int index, int channel = 0) const {
    return options.dataset.path / "imagesTr" /
           concat("phantom_00000", index, "_000", channel, ".nii.gz");
  }
  [[nodiscard]] Path mask(int index) const {
    return options.dataset.path / "labelsTr" / concat("phantom_00000", index, ".nii.gz");
  }
  void describe_as(const std::string& json) const {
    write_atomically(options.dataset.path / "dataset.json", json);
  }
  StoreIndex run() { return pack(cluster(), options); }
  ::testing::AssertionResult is_refused(const std::vector<std::string>& parts) {
    return fails_with([&] { run(); }, parts);
  }
  void load() const { load_resident(cluster(), read_index(cluster(), options.store)); }

  static void rewrite(const Path& file, const std::function<void(Volume<float>&, Grid&)>& change) {
    Scan scan = read_nifti(file);
    change(scan.channels[0], scan.grid);
    write_nifti(file, scan.channels[0], NiftiSpace::of(scan.grid));
  }

  std::vector<float> stored_channel(const StoreIndex& index, std::size_t which,
                                    std::size_t channel) {
    const Extent& stored = index.rows[which].geometry.extent;
    std::vector<Half> halves(2 * voxels(stored));
    load_resident(cluster(), index)->read({which, {.extent = stored}}, halves.data(), nullptr);
    std::vector<float> values(voxels(stored));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = widen(halves[channel * values.size() + i]);
    return values;
  }

  Extent extent{10, 52, 12};
  Scratch scratch;
  PackOptions options{
      .dataset = {scratch / "scans"}, .store = scratch / "store", .shard_bytes = 70000};
};

}  // namespace voxtrain::testing
