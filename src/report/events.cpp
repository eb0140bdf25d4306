#include "voxtrain/report/events.hpp"

#include <chrono>

#include "event.pb.h"
#include "voxtrain/base/log.hpp"
#include "voxtrain/wire/records.hpp"

namespace voxtrain {
namespace {

constexpr std::string_view ending = ".voxtrain";

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void put(tf::Event& event, const std::string& tag, double value) {
  tf::Event::Scalar& scalar = *event.mutable_summary()->add_scalar();
  scalar.set_tag(tag);
  scalar.set_value(static_cast<float>(value));
}

}  // namespace

void EventLog::open() {
  make_folder(folder_);
  for (const Path& earlier : list_folder(folder_)) {
    if (earlier.extension() == ending) remove_quietly(earlier);
  }
  tf::Event first;
  first.set_wall_time(seconds_since_1970());
  first.set_file_version("brain.Event:2");
  file_.open(folder_ / concat("events.out.tfevents.", fixed(first.wall_time(), 3), ending),
             std::ios::binary);
  file_ << framed(first.SerializeAsString());
  // A TensorBoard that is open then forgets the steps that it has read.
  constexpr int started = 1;
  first.clear_file_version();
  first.mutable_session()->set_status(started);
  file_ << framed(first.SerializeAsString());
}

void EventLog::add(const Results& results) try {
  const History& history = results.history;
  if (has_failed_ || history.empty()) return;
  if (!file_.is_open()) open();
  // As if training had gone on without a break until now.
  const double start = seconds_since_1970() - history.back().seconds;
  const auto event_at = [&](std::int64_t step) {
    tf::Event event;
    event.set_step(step);
    event.set_wall_time(start + history.at(step - 1).seconds);
    return event;
  };
  // In the order of their steps, since TensorBoard drops what a step that goes back passes over.
  const auto add_points_up_to = [&](std::size_t step) {
    for (; points_ < results.curve.steps.size() &&
           std::cmp_less_equal(results.curve.steps[points_], step);
         ++points_) {
      tf::Event event = event_at(results.curve.steps[points_]);
      put(event, concat("validation/", headline_metric(results.settings.network.task).key),
          results.curve.scores[points_]);
      file_ << framed(event.SerializeAsString());
    }
  };
  for (add_points_up_to(steps_); steps_ < history.size(); add_points_up_to(steps_)) {
    const StepRecord& record = history[steps_++];
    tf::Event event = event_at(static_cast<std::int64_t>(steps_));
    put(event, "train/loss", record.loss);
    put(event, "train/learning_rate", record.learning_rate);
    put(event, "train/gradient_norm", record.gradient_norm);
    put(event, "seconds/data", record.phases.data);
    put(event, "seconds/compute", record.phases.compute);
    put(event, "seconds/all_reduce", record.phases.all_reduce);
    file_ << framed(event.SerializeAsString());
  }
  require(file_.flush().good(), folder_.string(), ": cannot be written (", system_error_text(),
          "); check the free space");
} catch (const Error& error) {
  has_failed_ = true;
  warn("no more events for TensorBoard: ", error.what());
}

}  // namespace voxtrain
