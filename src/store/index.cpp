#include "voxtrain/store/index.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "voxtrain/base/random.hpp"
#include "voxtrain/store/chunks.hpp"
#include "voxtrain/store/sources.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {

template <>
h5::Id h5::type_of<CaseMarks>() {
  return compound(sizeof(CaseMarks),
                  {{"place", offsetof(CaseMarks, place), type_of<std::uint64_t>},
                   {"mask", offsetof(CaseMarks, mask), type_of<std::uint32_t>},
                   {"reference", offsetof(CaseMarks, reference), type_of<std::uint32_t>}});
}

namespace {

constexpr h5::Format index_format{"voxtrain store index", 4};
constexpr const char* index_remedy = "copy the store again, or pack it anew";

bool is_sound(const CaseRow& row, const StoreIndex& index) {
  const auto& [original_extent, box, extent, spacing] = row.geometry;
  bool sound = row.shard >= 0 && row.shard < std::ssize(index.shard_identities);
  for (int axis = 0; axis < 3; ++axis) {
    sound = sound && extent[axis] > 0 && box.start[axis] >= 0 && box.extent[axis] > 0 &&
            box.extent[axis] <= original_extent[axis] - box.start[axis];
  }
  if (!sound) return false;
  std::int64_t chunks = ChunkGrid(extent).count();
  for (const TargetVolume& volume : part_of<StoreTask>(index.task()).volumes())
    chunks += ChunkGrid(row.geometry.*volume.extent).count();
  return std::cmp_equal(row.chunks_count, chunks);
}

void write_editions(h5::File& file, const std::vector<Edition>& editions) {
  if (editions.empty()) return;
  std::vector<std::string> identities;
  std::vector<std::uint64_t> counts;
  std::vector<std::uint8_t> copies;
  for (const auto& [identity, cases, doubts, has_copy] : editions) {
    copies.push_back(has_copy ? 1 : 0);
    identities.push_back(identity);
    counts.insert(counts.end(), {cases, doubts});
  }
  file.write("earlier/identity", identities, {.description = "Of the store before each change"});
  file.write("earlier/has_copy", copies, {.description = "Whether its index is kept in a file"});
  file.write(
      "earlier/counts", counts,
      {.dims = {editions.size(), 2}, .description = "The cases and the warnings that it had then"});
}

std::vector<Edition> read_editions(const h5::File& file) {
  if (!file.has("earlier")) return {};
  const auto counts = file.read<std::uint64_t>("earlier/counts");
  const std::vector<std::string> identities = file.read_texts("earlier/identity");
  const auto copies = file.has("earlier/has_copy") ? file.read<std::uint8_t>("earlier/has_copy")
                                                   : std::vector<std::uint8_t>(identities.size());
  if (counts.size() != 2 * identities.size() || copies.size() != identities.size())
    file.fail_as_damaged("its earlier editions make no sense");
  std::vector<Edition> editions;
  for (std::size_t i = 0; i < identities.size(); ++i)
    editions.push_back({identities[i], counts[2 * i], counts[2 * i + 1], copies[i] != 0});
  return editions;
}

void write_history(h5::File& file, const StoreIndex& index) {
  write_editions(file, index.earlier);
  file.write("marks", index.marks, {.description = "What each case is known by"});
  file.write("shard_identities", index.shard_identities,
             {.description = "By shard, that of the store which wrote it"});
  std::vector<std::string> names;
  std::vector<std::int32_t> shards;
  for (const auto& [name, shard] : index.superseded) {
    names.push_back(name);
    shards.push_back(shard);
  }
  file.write("superseded/name", names, {.description = "Cases that have been corrected"});
  file.write("superseded/shard", shards, {.description = "Where their earlier voxels lie"});
}

/// A shard has none of this, nor has an index that could only grow at its end.
void read_history(const h5::File& file, StoreIndex& index) {
  index.earlier = read_editions(file);
  if (file.has("marks")) {
    index.marks = file.read<CaseMarks>("marks");
    index.shard_identities = file.read_texts("shard_identities");
    const std::vector<std::string> names = file.read_texts("superseded/name");
    const auto shards = file.read<std::int32_t>("superseded/shard");
    for (std::size_t i = 0; i < std::min(names.size(), shards.size()); ++i)
      index.superseded.push_back({names[i], shards[i]});
    return;
  }
  constexpr int most_shards = 10'000'000;
  for (std::size_t row = 0; row < index.rows.size(); ++row) {
    const auto first = std::ranges::upper_bound(index.earlier, row, {}, &Edition::cases);
    const std::string& identity = first == index.earlier.end() ? index.identity : first->identity;
    index.marks.push_back({Random(row).fork(identity).bits()});
    const std::size_t shard = std::clamp(index.rows[row].shard, 0, most_shards);
    index.shard_identities.resize(std::max(index.shard_identities.size(), shard + 1));
    index.shard_identities[shard] = identity;
  }
}

void write_drawn(h5::File& file, const StoreIndex& index) {
  if (index.drawn.empty()) return;
  const h5::Dims dims{index.rows.size(), index.plan.outputs()};
  file.write("drawn", index.drawn,
             {dims, "By case and label, or region: 1 if its mask was drawn for that"});
  file.write("drawn_in_reference", index.drawn_in_reference,
             {dims, "The same for the mask that is scored against"});
}

void read_drawn(const h5::File& file, StoreIndex& index) {
  if (!file.has("drawn")) return;
  index.drawn = file.read<std::uint8_t>("drawn");
  index.drawn_in_reference = file.read<std::uint8_t>("drawn_in_reference");
  if (index.drawn.size() != index.rows.size() * index.plan.outputs() ||
      index.drawn_in_reference.size() != index.drawn.size())
    file.fail_as_damaged("its drawn labels do not match its cases");
}

[[noreturn]] void fail_as_unfinished(const Path& store) {
  fail(store.string(),
       ": has no index.h5, so it is not a store or its packing is unfinished; run `voxtrain pack` "
       "again to finish it");
}

void check_finished(const Path& store) {
  require(std::filesystem::is_directory(store), store.string(),
          ": there is no such store; make one with `voxtrain pack DATASET ", store.string(), '`');
  if (std::filesystem::exists(store / index_name)) return;
  require(!std::filesystem::exists(store / "dataset.json"), store.string(),
          ": is a dataset, not a store; make one from it with `voxtrain pack`");
  fail_as_unfinished(store);
}

StoreIndex read_from_disk(Cluster& cluster, const Path& store) {
  const auto read = [&](h5::File::Access access) {
    return StoreIndex::read_from(
        h5::File::open(store / index_name, index_format, index_remedy, access), store);
  };
  // A failure inside a collective read could leave ranks waiting, so one rank tries it first.
  cluster.on_root([&] {
    check_finished(store);
    read(h5::File::Access::serial);
  });
  cluster.together([&] {
    require(cluster.node_rank() > 0 || std::filesystem::exists(store / index_name), store.string(),
            ": cannot be seen from ", cluster.host_of(cluster.rank()),
            "; put the store on a file system that all nodes share");
  });
  return read(h5::File::Access::collective);
}

StoreIndex read_from_bucket(Cluster& cluster, const Path& store, Storage& storage) {
  const Bytes image = cluster.from_root([&] {
    std::optional<Bytes> fetched = storage.fetch(index_name);
    if (!fetched) fail_as_unfinished(store);
    return std::move(*fetched);
  });
  return cluster.together([&] {
    return StoreIndex::read_from(
        h5::File::from_bytes(image, store / index_name, index_format, index_remedy), store);
  });
}

}  // namespace

bool StoreIndex::go_back_to(const std::string& earlier_identity) {
  const auto found = std::ranges::find(earlier, earlier_identity, &Edition::identity);
  if (found == earlier.end() || found->cases == 0) return false;
  if (const auto copied = std::ranges::find(found, earlier.end(), true, &Edition::has_copy);
      copied != earlier.end()) {
    const std::string name = copy_name(copied->identity);
    const std::optional<Bytes> image = storage->fetch(name);
    if (!image) fail((folder / name).string(), ": is missing; copy the store again");
    StoreIndex then =
        read_from(h5::File::from_bytes(*image, folder / name, index_format, index_remedy), folder);
    then.storage = storage;
    *this = std::move(then);
    return identity == earlier_identity || go_back_to(earlier_identity);
  }
  std::vector<std::size_t> kept(std::min(found->cases, rows.size()));
  std::iota(kept.begin(), kept.end(), 0);
  keep_rows(kept);
  doubts.resize(std::min(doubts.size(), found->doubts));
  identity = earlier_identity;
  earlier.erase(found, earlier.end());
  return true;
}

void StoreIndex::keep_rows(const std::vector<std::size_t>& kept) {
  const auto select = [&, count = std::ssize(rows)](auto& table) {
    const auto all = std::exchange(table, {});
    const std::int64_t width = std::ssize(all) / count;
    for (const std::size_t row : kept)
      std::copy_n(all.begin() + static_cast<std::int64_t>(row) * width, width,
                  std::back_inserter(table));
  };
  [&](auto&... tables) { (select(tables), ...); }(names, rows, classes, answers, groups, marks,
                                                  fingerprints.hashes, fingerprints.measures,
                                                  fingerprints.pieces, drawn, drawn_in_reference);
  for (auto& [name, cells] : columns) select(cells);
}

std::uint64_t StoreIndex::reference_of(std::size_t index) const {
  if (!classes.empty()) return Random(classes[index]).bits();
  if (answers.empty()) return marks[index].reference;
  Random hash(0);
  for (const float answer : answers_of(index))
    hash = hash.fork(std::isnan(answer) ? "" : concat(std::hexfloat, answer)).fork(0);
  return hash.bits();
}

CaseIdentity StoreIndex::identity_of(std::size_t index) const {
  return {names[index], fingerprints.hashes.empty() ? 0 : fingerprints.hashes[index],
          reference_of(index) ^ std::uint64_t{marks[index].mask} << 32U,
          groups.empty() || group_key.empty() ? 0 : groups[index]};
}

std::vector<std::uint64_t> StoreIndex::keys_of(std::size_t index) const {
  const CaseIdentity own = identity_of(index);
  std::vector keys{marks[index].place, own.voxels, own.group};
  std::erase(keys, 0);
  return keys;
}

std::set<int> StoreIndex::shards() const {
  std::set<int> used;
  for (const CaseRow& row : rows) used.insert(row.shard);
  return used;
}

Extent StoreIndex::mask_extent(std::size_t index) const {
  const auto volumes = part_of<StoreTask>(task()).volumes();
  return volumes.empty() ? Extent() : rows[index].geometry.*volumes.front().extent;
}

std::int64_t StoreIndex::case_bytes(std::size_t index) const {
  return voxels(rows[index].geometry.extent) *
             static_cast<std::int64_t>(plan.channels.size() * sizeof(Half)) +
         voxels(mask_extent(index));
}

std::int64_t StoreIndex::total_bytes() const {
  std::int64_t total = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) total += case_bytes(i);
  return total;
}

void StoreIndex::write_to(h5::File& file) const {
  file.set_text("identity", identity);
  file.set_text("plan", to_json_text(plan));
  file.set_integer("folds", folds);
  file.write("names", names, {.description = "The name of each case"});
  file.write("rows", rows, {.description = "Each case's geometry, folds, shard and tables"});
  part_of<StoreTask>(task()).write_table(file, *this);
  file.write("skipped", skipped, {.description = "Cases that were left out, and why"});
  write_doubts(file, "warnings", doubts);
  write_drawn(file, *this);
  write_columns(file, "columns", columns);
  if (!groups.empty())
    file.write("groups", groups, {.description = "A keyed hash of each case's group, or 0"});
  if (!group_key.empty())
    file.write("group_key", std::vector{group_key}, {.description = "The id of that key"});
  if (!marks.empty()) write_history(file, *this);
  if (fingerprints.hashes.empty()) return;
  file.write("fingerprints/hash", fingerprints.hashes, {.description = "Of each case's voxels"});
  file.write(
      "fingerprints/measures", fingerprints.measures,
      {.dims = {rows.size(), fingerprints.layout.count()},
       .description = "By case: spacing, size, intensities, and its labels' volumes and places"});
  file.write("fingerprints/pieces", fingerprints.pieces,
             {.description = "By case and label: its connected pieces, up to 255"});
}

StoreIndex StoreIndex::read_from(const h5::File& file, const Path& folder) {
  StoreIndex index{.folder = folder,
                   .identity = file.text("identity"),
                   .plan = parse_data_plan(file.text("plan"), folder.string()),
                   .folds = static_cast<int>(file.integer("folds")),
                   .names = file.read_texts("names"),
                   .rows = file.read<CaseRow>("rows"),
                   .skipped = file.read_texts("skipped")};
  const auto& task = part_of<StoreTask>(index.task());
  task.read_table(file, index);
  index.doubts = read_doubts(file, "warnings", index.names);
  if (file.has("groups")) index.groups = file.read<std::uint64_t>("groups");
  if (file.has("group_key")) index.group_key = join(file.read_texts("group_key"), "");
  read_history(file, index);
  read_drawn(file, index);
  index.columns = read_columns(file, "columns", index.rows.size());
  if (file.has("fingerprints")) {
    Fingerprints& read =
        index.fingerprints = {{index.plan.channels.size(), task.measured_labels(index.plan)},
                              file.read<std::uint64_t>("fingerprints/hash"),
                              file.read<float>("fingerprints/measures")};
    const std::size_t cells = index.rows.size() * read.layout.labels;
    read.pieces = file.has("fingerprints/pieces") ? file.read<std::uint8_t>("fingerprints/pieces")
                                                  : std::vector(cells, many_pieces);
    if (read.hashes.size() != index.rows.size() || read.pieces.size() != cells ||
        read.measures.size() != index.rows.size() * read.layout.count())
      file.fail_as_damaged("its fingerprints do not match its cases");
  }
  if (index.rows.empty() || index.rows.size() != index.names.size() ||
      index.rows.size() != index.marks.size() ||
      (!index.groups.empty() && index.groups.size() != index.rows.size()) ||
      !std::ranges::all_of(index.rows, [&](const CaseRow& row) { return is_sound(row, index); })) {
    file.fail_as_damaged("its table of cases makes no sense");
  }
  return index;
}

std::vector<std::int32_t> group_numbers(std::span<const std::uint64_t> groups) {
  std::map<std::uint64_t, std::int32_t> known;
  std::vector<std::int32_t> numbers;
  std::int32_t count = 0;
  for (const std::uint64_t group : groups) {
    numbers.push_back(group == 0 ? count : known.emplace(group, count).first->second);
    if (numbers.back() == count) ++count;
  }
  if (count == std::ssize(numbers)) return {};
  return numbers;
}

StoreIndex without_labels(StoreIndex store) {
  DataPlan& plan = store.plan;
  static_cast<Labelling&>(plan) = {labels_for_channels(plan.channels.size())};
  plan.scales.clear();
  store.classes.clear();
  store.answers.clear();
  store.drawn.clear();
  store.drawn_in_reference.clear();
  plan.network.regions.clear();
  plan.network.classes = plan.network.input_channels;
  plan.network.task = tasks::Restoration();
  return store;
}

std::string describe(const StoreIndex& index) {
  return concat("store:        ", index.folder.string(), ", ",
                counted(std::ssize(index.rows), "case"), " in ",
                counted(std::ssize(index.shards()), "shard"), ", ", counted(index.folds, "fold"),
                index.skipped.empty()
                    ? ""
                    : concat(", ", counted(std::ssize(index.skipped), "bad case"), " left out"),
                '\n', describe(index.plan), describe_sources(index));
}

std::string shard_name(int shard) { return concat("shard-", zero_padded(shard, 5), ".h5"); }

std::string copy_name(const std::string& identity) { return concat("edition-", identity, ".h5"); }

Bytes index_bytes(const StoreIndex& index) {
  h5::File file = h5::File::in_memory(index_format);
  index.write_to(file);
  return file.take_bytes();
}

void write_index(const StoreIndex& index, const std::optional<Bytes>& before) {
  require(index.storage->replace(index_name, index_bytes(index), before), index.folder.string(),
          ": another job has changed the store meanwhile, so this one has changed nothing; run the "
          "command again");
}

StoreIndex read_index(Cluster& cluster, const Path& store) {
  auto storage = cluster.together([&] { return open_storage(store, cluster.deadline()); });
  StoreIndex index = is_remote(store) ? read_from_bucket(cluster, store, *storage)
                                      : read_from_disk(cluster, store);
  index.storage = std::move(storage);
  return index;
}

}  // namespace voxtrain
