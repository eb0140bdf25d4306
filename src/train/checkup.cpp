#include "checkup.hpp"

#include <map>

#include "train_task.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/train/verdict.hpp"

namespace voxtrain {
namespace {

/// All ranks throw it at once.
struct Interruption {
  Stop stop;
};

class Examiner {
 public:
  Examiner(Cluster& cluster, const Run& run, const Workload& work, Stepper& stepper, Votes& votes)
      : cluster_(cluster), run_(run), work_(work), stepper_(stepper), votes_(votes) {}

  /// At least so many `samples` of those cases, centred on their labels and not augmented.
  Probes probe(const std::vector<std::size_t>& cases, const AxisSet& axes, std::int64_t samples) {
    SamplerSpec spec = sampling_of(run_, work_.split);
    spec.cases = cases;
    spec.augmentation = {.foreground = 1, .keeps_priors = true};
    spec.seed = Random(spec.seed).fork("checkup").fork(run_.state.course.checkups).bits();
    Probes probes{.plain = misses_of({run_.view(), spec}, samples)};
    for (int axis = 0; axis < 3; ++axis) {
      spec.flipped = axis;
      if (axes[axis]) probes.mirrored[axis] = misses_of({run_.view(), spec}, samples);
    }
    return probes;
  }

 private:
  /// Whole batches, dealt as in training, so that the ranks make no difference.
  Probe misses_of(const Sampler& sampler, std::int64_t samples) {
    struct Entry {
      std::size_t place;
      Miss miss;
    };
    const int batch = run_.state.settings.batch_size;
    const std::size_t outputs = run_.state.settings.network.classes;
    const BatchShare share = share_of_batch(batch, cluster_.replica(), cluster_.replicas());
    const std::int64_t steps = divide_up<std::int64_t>(samples, batch);
    std::vector<Entry> mine;
    {
      const Stepper::Feeding feeding =
          stepper_.feed(sampler, work_.samples(), {0, share}, work_.loader_threads);
      for (std::int64_t step = 0; step < steps; ++step) {
        for (std::size_t place = (step * batch + share.first) * outputs;
             const Miss& miss : stepper_.probe()) {
          if (cluster_.part() == 0) mine.push_back({place++, miss});
        }
        const Stop stop = votes_.take().stop;
        if (stop == Stop::signal || stop == Stop::allocation) throw Interruption{stop};
      }
    }
    if (std::ranges::max(cluster_.gather_one(stepper_.failure().size())) > 0)
      throw Interruption{Stop::no};

    Probe probe;
    for (std::int64_t i = 0; i < steps * batch; ++i)
      probe.push_back(
          {sampler.case_at(i / batch, static_cast<int>(i % batch)), std::vector<Miss>(outputs)});
    for (const auto& [place, miss] : cluster_.gather(mine))
      probe[place / outputs].misses[place % outputs] = miss;
    return probe;
  }

  Cluster& cluster_;
  const Run& run_;
  const Workload& work_;
  Stepper& stepper_;
  Votes& votes_;
};

/// A seventh, in whole groups. Two thirds of each kind of case are left to train on.
std::vector<std::size_t> cases_to_set_aside(const Run& run) {
  const StoreIndex& store = run.store;
  const std::vector<int> kinds = part_of<TrainTask>(store.task()).kinds_of_cases(store);
  const Random random = Random(run.state.settings.seed).fork("aside");
  const std::vector<std::int32_t> numbers = group_numbers(store.groups);
  std::map<std::uint64_t, std::vector<std::size_t>> groups;  // in a random order
  std::map<int, int> thirds_to_spare;
  for (const std::size_t row : run.new_cases)
    groups[random.fork(numbers.empty() ? row : numbers[row]).bits()].push_back(row);
  for (const std::size_t row : run.training_cases) ++thirds_to_spare[kinds[row]];
  const std::size_t wanted = std::clamp<std::size_t>(run.training_cases.size() / 7, 3, 512);
  std::vector<std::size_t> rows;
  for (const auto& [key, group] : groups) {
    if (rows.size() >= wanted) break;
    if (std::ranges::all_of(group, [&](std::size_t row) { return kinds[row] == TrainTask::blank; }))
      continue;
    std::map<int, int> left = thirds_to_spare;
    if (!std::ranges::all_of(group, [&](std::size_t row) { return (left[kinds[row]] -= 3) >= 0; }))
      continue;
    thirds_to_spare = std::move(left);
    append(rows, group);
  }
  std::ranges::sort(rows);
  return rows;
}

/// So that all of a run's checkups take at most about a twentieth of it.
std::int64_t samples_to_probe(const Run& run) {
  const double in_all = static_cast<double>(run.state.history.back().samples) / run.fraction_done();
  return std::clamp<std::int64_t>(std::llround(in_all / 150), 12, 512);
}

}  // namespace

Course first_course(const Run& run) {
  const Freedom& freedom = run.state.settings.recipe.freedom;
  if (freedom.is_empty()) return {};
  Course course{.set_aside = cases_to_set_aside(run)};
  if (course.set_aside.size() >= 2) return course;
  // A parent that knew these very cases is the best guide that is left.
  if (run.new_cases.empty()) course.mirror = run.state.course.mirror;
  course.go_on_unmeasured(freedom, "too few cases or groups are unseen and can be spared");
  return course;
}

bool is_checkup_due(const Run& run) {
  const Course& course = run.state.course;
  return !course.set_aside.empty() &&
         run.fraction_done() >= run.state.settings.recipe.freedom.checkups.at(course.checkups);
}

Stop check_up(Cluster& cluster, Run& run, const Workload& work, Stepper& stepper,
              Votes& votes) try {
  const Freedom& freedom = run.state.settings.recipe.freedom;
  Course& course = run.state.course;
  Examiner examiner(cluster, run, work, stepper, votes);
  const AxisSet axes = open_axes(course, freedom);
  const Probes seen = examiner.probe(run.drawn_cases(), axes, samples_to_probe(run));
  const Probes unseen = examiner.probe(course.set_aside, axes, samples_to_probe(run));

  std::string finding =
      concat("after step ", run.state.history.size(), ", ", judge(course, freedom, seen, unseen));
  const bool is_settled =
      open_axes(course, freedom) == AxisSet() && (course.overfits || !freedom.strengthens);
  // One long step may have passed several.
  course.checkups =
      std::ranges::upper_bound(freedom.checkups, run.fraction_done()) - freedom.checkups.begin();
  if (course.checkups == freedom.checkups.size() || is_settled) {
    course.set_aside.clear();
    finding += "; it now trains on all cases";
  }
  note("checkup: ", finding);
  course.findings.push_back(std::move(finding));
  return Stop::no;
} catch (const Interruption& interruption) {
  return interruption.stop;
}

}  // namespace voxtrain
