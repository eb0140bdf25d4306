

#include "../../src/pack/survey.hpp"
#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

void add_case(LabelPlaces& places, const Volume<Label>& labels) {
  Scan scan;
  scan.channels.emplace_back(labels.extent);
  places.add(regions_of(scan, labels, 3), labels.extent, {1, 1, 1});
}

TEST(LabelPlaces, SidesThatNeverMeetInACaseForbidThatFlipToo) {
  LabelPlaces places(3);
  for (const Label label : {1, 2}) {
    Volume<Label> labels({4, 4, 8});
    labels.at({1, 2, label == 1 ? 1 : 6}) = label;
    add_case(places, labels);
  }
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap");
}

TEST(LabelPlaces, LeftAndRightForbidOnlyThatFlip) {
  Volume<Label> labels({4, 4, 8});
  labels.at({1, 2, 1}) = 1;
  labels.at({2, 2, 6}) = 2;
  LabelPlaces places(3);
  add_case(places, labels);
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap");
  std::swap(labels.at({1, 2, 1}), labels.at({2, 2, 6}));
  add_case(places, labels);
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap,lr");
}

}  // namespace
}  // namespace voxtrain::testing
