#include "voxtrain/dataset/manifest.hpp"

#include <climits>
#include <set>

#include "columns.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/drawn_labels.hpp"
#include "voxtrain/dataset/answers.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/store/records.hpp"
#include "voxtrain/text/encodings.hpp"
#include "voxtrain/text/table.hpp"
#include "workbook.hpp"

namespace voxtrain {
namespace {

/// 2 for "image_2" and "image_0002".
std::optional<std::int64_t> channel_of(const std::string& column) {
  return column.starts_with("image_") ? parse_integer(column.substr(6)) : std::nullopt;
}

bool needs_labels(ManifestUse use) {
  return use == ManifestUse::packing || use == ManifestUse::scoring;
}

bool is_for_a_store(ManifestUse use) {
  return use == ManifestUse::packing || use == ManifestUse::pretraining;
}

struct Columns {
  Columns(const Table& table, const Path& file, ManifestUse use, Doubts& doubts)
      : name(table.column("case")),
        mask(table.column("mask")),
        full_mask(mask < 0 ? -1 : table.column("full_mask")),
        labels_drawn(mask < 0 ? -1 : table.column("labels_drawn")),
        class_name(table.column("class")),
        group(group_column(table, file, doubts)),
        fold(table.column("fold")),
        split(is_for_a_store(use) ? split_column(table, file, doubts) : -1) {
    std::multimap<std::int64_t, int> by_channel;
    for (int column = 0; column < std::ssize(table.header); ++column) {
      const std::string& title = table.header[column];
      if (title == "image" || channel_of(title))
        by_channel.emplace(channel_of(title).value_or(0), column);
      const bool is_ours =
          std::ranges::count(std::array{"case", "mask", "class", "group", "fold", "labels_drawn"},
                             title) > 0;
      require(!is_ours || table.column(title) == column, file.string(), ": has two columns named ",
              title, "; remove or rename one");
    }
    for (const auto& [channel, column] : by_channel) {
      require(channel == std::ssize(images), file.string(), ": its column ", table.header[column],
              " is out of turn; give one column named image, or image_0, image_1 and so on");
      images.push_back(column);
    }
    require(!images.empty() || name >= 0, file.string(),
            ": has no column named case or image; add one");
    if (!needs_labels(use)) return;
    if (mask < 0 && class_name < 0) answers = AnswerColumns(table, file);
    require(
        !answers.empty() || (mask < 0) != (class_name < 0), file.string(), ": its columns are ",
        abridged(join(table.header, ", "), 1000),
        "; give either one named mask, to segment, or one named class, to classify; or some named "
        "finding_NAME or value_NAME; or name yours with --column",
        use == ManifestUse::packing ? "; or --unlabelled" : "");
  }

  [[nodiscard]] std::vector<int> all() const {
    std::vector used{name, mask, full_mask, labels_drawn, class_name, group, fold, split};
    append(used, images);
    append(used, answers.indices());
    return used;
  }

  [[nodiscard]] Task task() const {
    if (!answers.empty()) return answers.task();
    return class_name >= 0 ? Task(tasks::Classification()) : tasks::Segmentation();
  }

  int name;
  int mask;
  int full_mask;
  int labels_drawn;
  int class_name;
  int group;
  int fold;
  int split;
  std::vector<int> images;
  AnswerColumns answers;
};

/// They were named with the rest, so that they have the names that `predict` will give them.
void set_test_cases_aside(Dataset& dataset, const Path& file) {
  for (CaseFiles& files : std::exchange(dataset.cases, {}))
    (files.is_test ? dataset.test_cases : dataset.cases).push_back(std::move(files));
  if (dataset.test_cases.empty()) return;
  require(!dataset.cases.empty() || !dataset.problems.empty(), file.string(),
          ": has only test cases, which are never packed; give it to `voxtrain predict`");
  dataset.doubts.push_back(doubt_about(file, Doubt::columns, "has ",
                                       counted(std::ssize(dataset.test_cases), "test case"),
                                       ", which the store will not have"));
  doubt_leaks(dataset);
}

/// Files are named for their cases, unless that makes two alike, as with p1/ct.nii and p2/ct.nii;
/// then the folders on the way count too.
void name_cases(std::vector<CaseFiles>& cases, const Path& folder, const KeepAlive& keep_alive) {
  const auto name_of = [&](const CaseFiles& files, bool with_folders) {
    const Path& image = files.images.front();
    std::string name = case_stem(image).value_or(image.filename().string());
    if (!with_folders) return name;
    const auto array = ArrayName::of(image);
    if (array && !array->dataset.empty()) name += '_' + join(split(array->dataset, '/'), "_");
    std::vector<std::string> parts;
    for (const Path& part : (array ? array->file : image)
                                .parent_path()
                                .lexically_proximate(folder.empty() ? "." : folder)
                                .relative_path()) {
      if (part != "." && part != "..") parts.push_back(part.string());
    }
    parts.push_back(name);
    return join(parts, "_");
  };
  std::set<std::string> short_names;
  const bool clash = std::ranges::any_of(cases, [&](const CaseFiles& files) {
    return files.name.empty() && !short_names.insert(name_of(files, false)).second;
  });
  for (CaseFiles& files : cases) {
    if (!files.name.empty()) continue;
    keep_alive();
    std::error_code unreadable;
    const bool is_a_folder = !clash && !case_stem(files.images.front()) &&
                             std::filesystem::is_directory(files.images.front(), unreadable);
    files.name = is_a_folder ? series_case_name(files.images.front()) : name_of(files, clash);
  }
}

CaseFiles case_from(const Row& row, const Columns& columns, const Path& folder, ManifestUse use) {
  const auto cell = [&](int column) { return column < 0 ? std::string() : row[column]; };
  CaseFiles files{.name = cell(columns.name),
                  .class_name = unless_missing(cell(columns.class_name)),
                  .group = unless_missing(cell(columns.group))};
  require(!files.name.empty() || !columns.images.empty(),
          "its case is missing; fill it in, or remove the row");
  require(files.name.empty() || is_case_name(files.name),
          "its case cannot name a file; give a name without '/'");
  const auto path_in = [&](int column) {
    require(row[column].size() <= PATH_MAX, "a cell of ", row[column].size(),
            " letters is too long for a path; correct it");
    return path_from(row[column], folder);
  };
  for (const int column : columns.images) {
    require(!row[column].empty(), "an image is missing; fill it in, or remove the row");
    files.images.push_back(path_in(column));
  }
  if (!cell(columns.mask).empty()) files.mask = path_in(columns.mask);
  const Side side = side_named(cell(columns.split));
  files.is_test = side == Side::test;
  if (use == ManifestUse::predicting || use == ManifestUse::describing || files.is_test)
    return files;
  files.labels_drawn = parse_labels_drawn(unless_missing(cell(columns.labels_drawn)));
  if (side == Side::validation && columns.fold < 0) files.fold = 0;
  if (use == ManifestUse::pretraining) {
    files.mask.clear();
  } else if (!unless_missing(cell(columns.full_mask)).empty()) {
    (use == ManifestUse::scoring ? files.mask : files.full_mask) = path_in(columns.full_mask);
    if (use == ManifestUse::scoring) files.labels_drawn.clear();
  }
  require(!needs_labels(use) || !columns.answers.empty() || !files.mask.empty() ||
              !files.class_name.empty(),
          "its ", columns.mask < 0 ? "class" : "mask",
          " is missing; fill it in, or remove the row");
  if (const std::string text = unless_missing(cell(columns.fold)); !text.empty()) {
    const double fold = parse_number(text).value_or(-1);
    require(fold >= 0 && fold < max_folds && fold == static_cast<int>(fold), "its fold is ", text,
            "; give a whole number from 0 to ", max_folds - 1,
            ", or nothing for a case that always trains");
    files.fold = static_cast<int>(fold);
  }
  return files;
}

/// A row whose arrays end in [*] stands for a case for each of their entries. A class may be an
/// entry of an array too.
std::vector<CaseFiles> cases_in_arrays(const CaseFiles& row, const Path& folder, ManifestUse use,
                                       ArrayReader& arrays) {
  const bool has_class_array = needs_labels(use) &&
                               row.class_name.find_first_of(":[") != std::string::npos &&
                               ArrayName::of(row.class_name);
  std::vector<std::vector<Path>> cells;
  for (const Path& image : row.images) cells.push_back(entries_of(image, arrays));
  cells.push_back(
      entries_of(has_class_array ? path_from(row.class_name, folder) : row.mask, arrays));
  const std::size_t count = cells.front().size();
  if (cells.back().front().empty()) cells.back().resize(count);
  for (const std::vector<Path>& cell : cells)
    require(cell.size() == count, "its cells stand for ", count, " and for ",
            counted(std::ssize(cell), "case"), "; end each in ", every_entry,
            ", and give the arrays as many entries");
  const std::vector<Path> full_masks = entries_of(row.full_mask, arrays);
  require(row.full_mask.empty() || full_masks.size() == count, "its full_mask stands for ",
          counted(std::ssize(full_masks), "case"), ", not ", count, "; end it in ", every_entry);
  std::vector<CaseFiles> cases(count, row);
  for (std::size_t i = 0; i < count; ++i) {
    if (count > 1 && !row.name.empty())
      cases[i].name += '_' + zero_padded(static_cast<std::int64_t>(i), 6);
    for (std::size_t image = 0; image < row.images.size(); ++image)
      cases[i].images[image] = cells[image][i];
    if (!row.full_mask.empty()) cases[i].full_mask = full_masks[i];
    if (const auto array = ArrayName::of(cells.back()[i]); array && has_class_array) {
      cases[i].class_name = concat(arrays.read_number(*array));
    } else {
      cases[i].mask = cells.back()[i];
    }
  }
  return cases;
}

}  // namespace

bool is_manifest(const Path& path) {
  const std::string ending = lower_case(path.extension().string());
  return std::ranges::count(std::array{".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"},
                            ending) > 0;
}

std::string read_table_text(const Path& file, std::vector<std::string>* sheets) {
  return is_workbook(file) ? first_sheet_as_csv(file, sheets) : read_as_utf8(file);
}

void parse_manifest(const std::string& text, const Path& file, ManifestUse use, Dataset& dataset,
                    const Reading& reading, const KeepAlive& keep_alive) {
  const bool needs_no_image = use == ManifestUse::scoring || use == ManifestUse::describing;
  const auto is_essential = [&](const std::string& name) {
    return name == "image" || channel_of(name) || (needs_no_image && name == "case");
  };
  const auto marks_header = [&](const std::string& title) {
    const auto stands_for_one = [&](const auto& entry) {
      return is_essential(entry.first) && column_name(entry.second) == title;
    };
    return is_essential(title) || std::ranges::any_of(reading.columns, stands_for_one) ||
           std::ranges::any_of(reading.planned_columns, stands_for_one);
  };
  std::string wanted = needs_no_image ? "case or image" : "image or image_0";
  for (const auto& [name, title] : reading.columns) {
    if (is_essential(name)) wanted = title;
  }
  Table table =
      parse_table(text, file, marks_header, wanted, ", or name yours with --column image=HEADER");
  std::map<std::string, int> kept;
  for (const std::string& name : reading.kept_columns) {
    if (table.column(name) >= 0) kept[name] = table.column(name);
  }
  rename_columns(table, file, reading);
  const Columns columns(table, file, use, dataset.doubts);
  require(!table.rows.empty(), file.string(),
          ": has no rows under its header; add one for each case");
  dataset.task = columns.task();
  if (!columns.answers.empty()) dataset.labelling = {columns.answers.labels()};
  dataset.splits_file = file;
  const std::vector<int> used = columns.all();
  for (const int column :
       is_for_a_store(use) ? shared_columns(table, used, columns.group) : std::vector<int>())
    kept.emplace(table.header[column], column);
  if (use == ManifestUse::packing) {
    append(dataset.doubts, unread_targets(table, file));
    append(dataset.doubts, unused_columns(table, file, used));
  }
  ArrayReader arrays;
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    keep_alive();
    try {
      for (const int column : used)
        require(column < 0 || table.rows[i][column] != unworked_formula,
                "has a formula that has never been worked out; open the file in a spreadsheet, and "
                "save it again");
      CaseFiles row = case_from(table.rows[i], columns, file.parent_path(), use);
      for (const auto& [name, column] : kept)
        row.columns[name] = unless_missing(table.rows[i][column]);
      std::vector<CaseFiles> cases = cases_in_arrays(
          row, file.parent_path(), row.is_test ? ManifestUse::predicting : use, arrays);
      if (!row.is_test) columns.answers.fill_in(table.rows[i], file.parent_path(), arrays, cases);
      std::ranges::move(cases, std::back_inserter(dataset.cases));
    } catch (const Error& error) {
      const std::string name = columns.name < 0 ? "" : table.rows[i][columns.name];
      dataset.problems.push_back(concat(name, name.empty() ? "" : ": ", file.string(), ", line ",
                                        table.lines[i], ": ", error.what()));
    }
  }
  name_cases(dataset.cases, file.parent_path(), keep_alive);
  std::ranges::stable_sort(dataset.cases, {}, &CaseFiles::name);
  drop_duplicates(dataset, file);
  set_test_cases_aside(dataset, file);
}

Dataset read_manifest(const Path& file, ManifestUse use, const Reading& reading) {
  Dataset listed;
  parse_manifest(read_table_text(file), file, use, listed, reading);
  require(listed.problems.empty(), file.string(), ": has ", list_problems(listed.problems));
  return listed;
}

std::map<std::string, std::string> read_column(const Path& file, const std::string& column,
                                               Reading reading) {
  reading.kept_columns = {column_name(column)};
  std::map<std::string, std::string> cells;
  for (const CaseFiles& files : read_manifest(file, ManifestUse::describing, reading).cases) {
    require(!files.columns.empty(), file.string(), ": has no column named ", abridged(column),
            "; give --by one of its headers");
    cells[name_as_utf8(files.name)] = files.columns.begin()->second;
  }
  return cells;
}

}  // namespace voxtrain
