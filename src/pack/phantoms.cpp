#include "voxtrain/pack/phantoms.hpp"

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

  /// Squared, and in radii.
  [[nodiscard]] float distance_to(const Place& at) const {
    float sum = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const float distance = (at[axis] - centre[axis]) / radii[axis];
      sum += distance * distance;
    }
    return sum;
  }
  [[nodiscard]] bool holds(const Place& at) const { return distance_to(at) <= 1; }
  [[nodiscard]] bool touches(Ellipsoid other) const {
    for (int axis = 0; axis < 3; ++axis) other.radii[axis] += radii[axis];
    return other.holds(centre);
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

Place place_of(const Extent& voxel, const Extent& size) {
  Place at{};
  for (int axis = 0; axis < 3; ++axis)
    at[axis] = (static_cast<float>(voxel[axis]) + 0.5F) / static_cast<float>(size[axis]);
  return at;
}

/// Before noise.
struct Phantom {
  Volume<std::uint8_t> mask;
  Volume<float> clean;
};

Phantom organ_with_lesion(const Extent& size, Random& random) {
  const Ellipsoid organ = draw_ellipsoid(random, {0.5F, 0.5F, 0.5F}, 0.1F, 0.22F, 0.32F);
  const Ellipsoid lesion = draw_ellipsoid(random, organ.centre, 0.06F, 0.09F, 0.14F);
  std::array<Ellipsoid, 4> decoys{};
  for (Ellipsoid& decoy : decoys)
    decoy = draw_ellipsoid(random, {0.5F, 0.5F, 0.5F}, 0.48F, 0.05F, 0.09F);

  Volume<std::uint8_t> mask(size);
  Volume<float> clean(size);
  const float shading = random.uniform(-0.3F, 0.3F);
  for_each_position(size, [&](const Extent& voxel) {
    const Place at = place_of(voxel, size);
    if (organ.holds(at)) mask.at(voxel) = lesion.holds(at) ? 2 : 1;
    const bool is_decoy =
        mask.at(voxel) == 0 &&
        std::ranges::any_of(decoys, [&](const Ellipsoid& decoy) { return decoy.holds(at); });
    clean.at(voxel) =
        static_cast<float>(2 + (is_decoy ? 2 : mask.at(voxel))) * (1 + shading * (at[1] - 0.5F));
  });
  return {std::move(mask), std::move(clean)};
}

/// The same in every case, largest first. Each lies as near the middle as a few tries find room.
std::vector<Ellipsoid> lay_out_organs(int count) {
  constexpr float largest = 0.2F;
  const float falling = std::log(8.0F) / std::log(static_cast<float>(count));
  const Ellipsoid body{{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}};
  Random random(count);
  std::vector<Ellipsoid> organs;
  for (int number = 1; number <= count; ++number) {
    const float radius = largest * std::pow(static_cast<float>(number), -falling);
    std::array<Ellipsoid, 100> tries{};
    for (Ellipsoid& one : tries)
      one = draw_ellipsoid(random, body.centre, 0.4F - radius, 0.7F * radius, 1.3F * radius);
    organs.push_back(std::ranges::min(tries, {}, [&](const Ellipsoid& one) {
      return std::pair(
          std::ranges::count_if(organs, [&](const Ellipsoid& other) { return other.touches(one); }),
          body.distance_to(one.centre));
    }));
  }
  return organs;
}

Phantom body_with_organs(const Extent& size, int count, Random& random) {
  const Ellipsoid body = draw_ellipsoid(random, {0.5F, 0.5F, 0.5F}, 0.06F, 0.42F, 0.52F);
  std::vector<Ellipsoid> organs = lay_out_organs(count);
  for (Ellipsoid& organ : organs) {
    for (int axis = 0; axis < 3; ++axis) {
      organ.centre[axis] = body.centre[axis] + (organ.centre[axis] - 0.5F) * 2 * body.radii[axis] +
                           random.uniform(-0.015F, 0.015F);
      organ.radii[axis] *= random.uniform(0.8F, 1.15F);
    }
  }
  // Each axis is bent along the next, so that no organ is a plain ellipsoid.
  std::array<std::vector<float>, 3> bends;
  for (int axis = 0; axis < 3; ++axis) {
    const float phase = random.uniform(0, 7);
    for (int i = 0; i < size[axis]; ++i)
      bends[axis].push_back(0.025F * std::sin(phase + 16 * place_of({i, i, i}, size)[axis]));
  }

  Phantom phantom{Volume<std::uint8_t>(size), Volume<float>(size)};
  for_each_position(size, [&](const Extent& voxel) {
    Place at = place_of(voxel, size);
    for (int axis = 0; axis < 3; ++axis) at[(axis + 1) % 3] += bends[axis][voxel[axis]];
    int label = count;
    while (label > 0 && !organs[label - 1].holds(at)) --label;
    constexpr std::array brightness{2.6F, 3.4F, 3.0F, 1.4F};
    const float tissue = body.holds(at) ? 2 : 0.5F;
    phantom.mask.at(voxel) = static_cast<std::uint8_t>(label);
    phantom.clean.at(voxel) = label > 0 ? brightness[label % brightness.size()] : tissue;
  });
  return phantom;
}

/// A ball, and a darker lobe that lies towards `facing`.
std::array<Ellipsoid, 2> lopsided(const Ellipsoid& ball, const Place& facing) {
  Ellipsoid lobe = ball;
  for (int axis = 0; axis < 3; ++axis) {
    lobe.centre[axis] += facing[axis] * ball.radii[axis];
    lobe.radii[axis] *= 0.75F;
  }
  return {ball, lobe};
}

Phantom organ_among_look_alikes(const Extent& size, int count, Random& random) {
  constexpr Place middle{0.5F, 0.5F, 0.5F};
  const Ellipsoid organ = draw_ellipsoid(random, middle, 0.08F, 0.085F, 0.115F);
  std::vector shapes{lopsided(organ, {0.3F, 0.7F, 0.7F})};
  while (std::ssize(shapes) <= count) {
    Ellipsoid ball = organ;
    while (ball.touches({organ.centre, {0.25F, 0.25F, 0.25F}}))
      ball = draw_ellipsoid(random, middle, 0.38F, 0.055F, 0.09F);
    const std::int64_t flips = 1 + random.below(3);
    shapes.push_back(lopsided(ball, {0.3F, flips == 1 ? 0.7F : -0.7F, flips == 2 ? 0.7F : -0.7F}));
  }
  Phantom phantom{Volume<std::uint8_t>(size), Volume<float>(size)};
  for_each_position(size, [&](const Extent& voxel) {
    const Place at = place_of(voxel, size);
    const auto shape = std::ranges::find_if(
        shapes, [&](const auto& parts) { return parts[0].holds(at) || parts[1].holds(at); });
    phantom.mask.at(voxel) = shape == shapes.begin() ? 1 : 0;
    phantom.clean.at(voxel) = 2;
    if (shape != shapes.end()) phantom.clean.at(voxel) = shape->front().holds(at) ? 3.4F : 2.7F;
  });
  return phantom;
}

Phantom draw_phantom(const PhantomOptions& options, Random& random) {
  if (options.organs > 0) return body_with_organs(options.size, options.organs, random);
  if (options.look_alikes == 0) return organ_with_lesion(options.size, random);
  return organ_among_look_alikes(options.size, options.look_alikes, random);
}

void write_phantom(const PhantomOptions& options, int index) {
  Random random = Random(options.seed).fork(index);
  auto [mask, clean] = draw_phantom(options, random);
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
  std::string labels = options.organs > 0 ? "" : R"(, "organ": 1)";
  if (options.organs == 0 && options.look_alikes == 0) labels += R"(, "lesion": 2)";
  for (int organ = 1; organ <= options.organs; ++organ)
    labels += concat(R"(, "organ )", organ, R"(": )", organ);
  return concat("{\n  \"channel_names\": {", join(channels, ", "), "},\n",
                R"(  "labels": {"background": 0)", labels, "},",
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
