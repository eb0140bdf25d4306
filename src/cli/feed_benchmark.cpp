#include "feed_benchmark.hpp"

#include "voxtrain/base/stopwatch.hpp"

namespace voxtrain {

FeedTiming time_feed(Mesh& ranks, Device& device, const Sampler& sampler, const CaseSource& source,
                     const FeedTrial& trial) {
  Graph graph({trial.precision, device.traits().channel_multiple});
  const AugmentedBatch batch(graph, trial.network, 1, sampler.largest_crop());
  const ProgramId augment = graph.add_program(trial.augments ? batch.ops : Ops());
  Executable executable(device, graph);

  const Stopwatch watch;
  Feed feed(sampler, source, {.share = {ranks.rank(), 1}}, trial.loader_threads, device,
            batch.crops, executable);
  for (int sample = 0; sample < trial.samples; ++sample) {
    feed.upload_next();
    if (trial.augments) executable.program(augment).run();
    ranks.progress();
  }
  executable.read<SampleGeometry>(batch.crops.geometries);  // waits for the device
  return {watch.seconds(), source.traffic(), feed.crop_bytes()};
}

}  // namespace voxtrain
