#include "voxtrain/ingest/phantoms.hpp"

#include <algorithm>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain {
namespace {

/// In fractions of the volume's sides.
using Place = std::array<float, 3>;

struct Ellipsoid {
  Place centre{};
  Place radii{};

  [[nodiscard]] bool holds(const Place& at) const {
    float sum = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const float distance = (at[axis] - centre[axis]) / radii[axis];
      sum += distance * distance;
    }
    return sum <= 1;
  }
};

Ellipsoid draw_ellipsoid(Random& random, const Place& near, float wander, float least_radius,
                         float most_radius) {
  Ellipsoid shape;
  for (int axis = 0; axis < 3; ++axis) {
    shape.centre[axis] = near[axis] + random.uniform(-wander, wander);
    shape.radii[axis] = random.uniform(least_radius, most_radius);
  }
  return shape;
}

void write_phantom(const PhantomOptions& options, int index) {
  Random random = Random(options.seed).fork(index);
  const Ellipsoid organ = draw_ellipsoid(random, {0.5F, 0.5F, 0.5F}, 0.1F, 0.22F, 0.32F);
  const Ellipsoid lesion = draw_ellipsoid(random, organ.centre, 0.06F, 0.09F, 0.14F);
  std::array<Ellipsoid, 4> decoys{};
  for (Ellipsoid& decoy : decoys)
    decoy = draw_ellipsoid(random, {0.5F, 0.5F, 0.5F}, 0.48F, 0.05F, 0.09F);

  Volume<std::uint8_t> mask(options.size);
  Volume<float> clean(options.size);
  const float shading = random.uniform(-0.3F, 0.3F);
  for_each_position(options.size, [&](const Extent& voxel) {
    Place at{};
    for (int axis = 0; axis < 3; ++axis)
      at[axis] = (static_cast<float>(voxel[axis]) + 0.5F) / static_cast<float>(options.size[axis]);
    if (organ.holds(at)) mask.at(voxel) = lesion.holds(at) ? 2 : 1;
    const bool is_decoy =
        mask.at(voxel) == 0 &&
        std::ranges::any_of(decoys, [&](const Ellipsoid& decoy) { return decoy.holds(at); });
    clean.at(voxel) =
        static_cast<float>(2 + (is_decoy ? 2 : mask.at(voxel))) * (1 + shading * (at[1] - 0.5F));
  });

  const NiftiSpace space =
      NiftiSpace::of({.extent = options.size, .steps = {{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}}});
  const std::string name = "phantom_" + zero_padded(index, 6);
  for (int channel = 0; channel < options.channels; ++channel) {
    const float gain = random.uniform(100, 400);
    Volume<std::uint16_t> image(options.size);
    std::ranges::transform(clean.values, image.values.begin(), [&](float value) {
      return static_cast<std::uint16_t>(std::max(1.0F, gain * (value + 0.4F * random.normal())));
    });
    write_nifti(options.folder / "imagesTr" / concat(name, '_', zero_padded(channel, 4), ".nii.gz"),
                std::move(image), space);
  }
  write_nifti(options.folder / "labelsTr" / (name + ".nii.gz"), std::move(mask), space);
}

std::string description_of(const PhantomOptions& options) {
  std::vector<std::string> channels(options.channels);
  for (int channel = 0; channel < options.channels; ++channel)
    channels[channel] = concat('"', channel, R"(": "MRI")");
  return concat("{\n  \"channel_names\": {", join(channels, ", "), "},\n",
                R"(  "labels": {"background": 0, "organ": 1, "lesion": 2},)",
                "\n  \"numTraining\": ", options.cases, ",\n  \"file_ending\": \".nii.gz\"\n}\n");
}

}  // namespace

void write_phantoms(Cluster& cluster, const PhantomOptions& options) {
  cluster.on_root([&] {
    require(!std::filesystem::exists(options.folder) || list_folder(options.folder).empty(),
            options.folder.string(), ": is not empty; choose another folder");
    make_folder(options.folder / "imagesTr");
    make_folder(options.folder / "labelsTr");
  });
  cluster.together([&] {
    Progress progress("writing", "cases");
    for (int index = cluster.rank(); index < options.cases; index += cluster.size()) {
      write_phantom(options, index);
      cluster.progress();
      progress.update(index + cluster.size(), options.cases);
    }
  });
  cluster.on_root(
      [&] { write_atomically(options.folder / "dataset.json", description_of(options)); });
}

}  // namespace voxtrain
