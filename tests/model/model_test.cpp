#include "voxtrain/model/model.hpp"

#include "support/support.hpp"
#include "voxtrain/model/onnx.hpp"

namespace voxtrain::testing {
namespace {

class Models : public ::testing::Test {
 protected:
  Path run = VOXTRAIN_SOURCE "/tests/fixtures/format-6/finished";
  Model model = read_model(run);
};

TEST_F(Models, KeepTheirChecksumInAFileUntilAWeightChanges) {
  Model copy = model_from(model_bytes(model), "copy");
  EXPECT_EQ(copy.checksum(), model.checksum());
  copy.weights.begin()->second.values.front() += 1;
  EXPECT_NE(copy.checksum(), model.checksum());
}

TEST_F(Models, MakeAnEnsembleOnlyWithTheSameLabels) {
  const Scratch scratch;
  EXPECT_EQ(read_ensemble(list_runs(concat(run.string(), ',', run.string()))).size(), 2U);
  model.plan.labels.back().name = "another";
  write_atomically(scratch / "other.h5", model_bytes(model));
  EXPECT_TRUE(fails_with([&] { read_ensemble({run, scratch / "other.h5"}); },
                         {"other.h5", "other labels"}));
}

TEST_F(Models, AreExportedWithEachMembersWeights) {
  const std::vector<float>& bias = model.weights.at("head.0.bias").values;
  const auto bytes_in = [](const std::vector<float>& values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  };
  std::vector members{model, model};
  std::vector<float>& changed = members[1].weights.at("head.0.bias").values;
  changed.front() += 1;
  for (const AxisOrder order : {AxisOrder::zyx, AxisOrder::xyz}) {
    const std::string file = onnx_bytes(members, order);
    EXPECT_NE(file.find(bytes_in(bias)), std::string::npos);
    EXPECT_NE(file.find(bytes_in(changed)), std::string::npos);
  }
}

}  // namespace
}  // namespace voxtrain::testing
