#include "support/support.hpp"
#include "voxtrain/api/evaluate.hpp"
#include "voxtrain/api/pack.hpp"
#include "voxtrain/api/predict.hpp"
#include "voxtrain/api/train.hpp"
#include "voxtrain/pack/phantoms.hpp"

namespace voxtrain::testing {
namespace {

class Api : public ::testing::Test {
 protected:
  Api() {
    write_phantoms(cluster(), {.folder = scans, .cases = 5, .size = {12, 12, 12}});
    api::Session session;
    api::pack(session, {.dataset = {scans}, .store = scratch / "store"});
  }

  [[nodiscard]] TrainOptions briefly(const char* run) const {
    return {.store = scratch / "store",
            .run = scratch / run,
            .choices = {.length = Length{.steps = 4},
                        .network = {.patch = Extent{8, 8, 8}, .channels = {4, 8}}},
            .validate_every = Length()};
  }

  [[nodiscard]] api::EnsembleOptions ensemble(const char* run) const { return {scratch / run}; }

  Scratch scratch;
  Path scans = scratch / "scans";
  api::ComputeOptions on_cpu{.device = api::DeviceKind::cpu, .precision = DType::f32, .threads = 1};
};

TEST_F(Api, TrainsPredictsAndScoresAsItsValidationDid) {
  std::string log;
  api::Session session({[&](const std::string& line) { log += line + '\n'; }});
  ::testing::internal::CaptureStderr();
  const RunOutcome trained = api::train(session, briefly("run"), on_cpu);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_TRUE(mentions(log, {"device: ", "trained 4 steps"}));
  EXPECT_EQ(trained.stop, Stop::no);
  EXPECT_EQ(trained.steps, 4);
  EXPECT_TRUE(std::filesystem::exists(trained.folder.report()));
  if (!trained.evaluation) FAIL() << "it has no scores";

  api::EnsembleOptions held_out = ensemble("run");
  held_out.only_held_out = true;
  const PredictCounts counts =
      api::predict(session, held_out, {scans / "imagesTr", scratch / "masks"}, on_cpu);
  EXPECT_EQ(counts.written, trained.validation_cases);
  const Scores scores = api::evaluate(
      session,
      {.predictions = scratch / "masks", .references = scans / "labelsTr", .skip_missing = true});
  EXPECT_EQ(scores.cases, trained.evaluation->scores.cases);
  EXPECT_GT(headline(scores), 0);
  EXPECT_DOUBLE_EQ(headline(scores), headline(trained.evaluation->scores));
  EXPECT_TRUE(api::train(session, briefly("run"), on_cpu).was_finished);
}

TEST_F(Api, AStoppedTokenPausesAndANewSessionGoesOn) {
  const PredictOptions all{scans / "imagesTr", scratch / "masks"};
  {
    api::Session session;
    api::train(session, briefly("calm"), on_cpu);
  }
  {
    std::stop_source stop;
    api::Session session({}, stop.get_token());
    stop.request_stop();
    const RunOutcome paused = api::train(session, briefly("run"), on_cpu);
    EXPECT_EQ(paused.stop, Stop::signal);
    EXPECT_EQ(paused.steps, 1);
    EXPECT_EQ(api::predict(session, ensemble("calm"), all, on_cpu).left, 5);
  }
  api::Session session;
  EXPECT_EQ(api::train(session, briefly("run"), on_cpu).stop, Stop::no);
  EXPECT_EQ(read_model(scratch / "run").checksum(), read_model(scratch / "calm").checksum());
  EXPECT_EQ(api::predict(session, ensemble("run"), all, on_cpu).written, 5);
}

TEST_F(Api, ASessionOutlivesARefusal) {
  api::Session session;
  TrainOptions options = briefly("run");
  options.choices.fold = 7;
  EXPECT_TRUE(fails_with([&] { api::train(session, options, on_cpu); }, {"folds 0 to 4"}));
  EXPECT_EQ(api::train(session, briefly("run"), on_cpu).steps, 4);
}

}  // namespace
}  // namespace voxtrain::testing
