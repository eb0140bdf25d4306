#include "columns.hpp"

#include <algorithm>
#include <map>
#include <regex>

#include "voxtrain/base/error.hpp"
#include "voxtrain/dataset/answers.hpp"

namespace voxtrain {
namespace {

std::vector<int> columns_like(const Table& table, const char* pattern) {
  const std::regex title(pattern);
  std::vector<int> found;
  for (int column = 0; column < std::ssize(table.header); ++column) {
    if (std::regex_match(plain_name(table.header[column].substr(0, 40)), title))
      found.push_back(column);
  }
  return found;
}

struct Variety {
  Variety(const Table& table, int column) {
    for (const Row& row : table.rows) {
      if (!unless_missing(row[column]).empty())
        repeats = !values.insert(row[column]).second || repeats;
    }
  }

  std::set<std::string> values;
  bool repeats = false;
};

int patient_column(const Table& table) {
  // One value in many rows is an anonymiser's stand-in.
  constexpr std::size_t many_rows = 10;
  const auto tells_apart = [&](int column) {
    return Variety(table, column).values.size() >= (table.rows.size() < many_rows ? 1 : 2);
  };
  for (const char* pattern : {"(patient|subject|participant|person|pat|subj)(id|uid|no|nr|number|"
                              "code|key)?|(sub|pt)(id|uid|no|nr|number|code|key)|mrn",
                              "(patient|subject|participant|person|pat|subj|sub|pt)s?name"}) {
    const std::vector<int> columns = columns_like(table, pattern);
    if (const auto found = std::ranges::find_if(columns, tells_apart); found != columns.end())
      return *found;
  }
  // These may only number the rows.
  for (const int column : columns_like(table, "p?id|sub|pt")) {
    if (const Variety variety(table, column); variety.repeats && variety.values.size() > 1)
      return column;
  }
  return -1;
}

bool spans_groups(const Table& table, int patients, int groups) {
  std::map<std::string, std::string> group_of;
  return std::ranges::any_of(table.rows, [&](const Row& row) {
    if (unless_missing(row[patients]).empty()) return false;
    const auto [first, is_new] = group_of.emplace(row[patients], plain_name(row[groups]));
    return !is_new && (first->second.empty() || first->second != plain_name(row[groups]));
  });
}

}  // namespace

Side side_named(const std::string& cell) {
  static const std::regex train("tr|train(ing)?(set|data)?");
  static const std::regex validation("val|valid(ate|ation)?(set|data)?|dev|tun(e|ing)");
  static const std::regex test("te|ts|(in|ex)?(ternal)?test(ing)?(set|data)?( [0-9]+)?|h[eo]ldout");
  const std::string word = plain_name(cell.substr(0, 40));
  if (std::regex_match(word, train)) return Side::train;
  if (std::regex_match(word, validation)) return Side::validation;
  return std::regex_match(word, test) ? Side::test : Side::unknown;
}

int group_column(const Table& table, const Path& file, Doubts& doubts) {
  const int groups = table.column("group");
  const int patients = patient_column(table);
  if (patients < 0) return groups;
  const std::string title = abridged(table.titles[patients]);
  if (groups < 0) {
    doubts.push_back(doubt_about(file, Doubt::columns, "its column ", title,
                                 " is taken for group, so each patient stays in one fold"));
    return patients;
  }
  if (Variety(table, patients).values.size() > 1 && spans_groups(table, patients, groups))
    doubts.push_back(doubt_about(file, Doubt::leak, "one ", title,
                                 " is in several groups, and so may be in several folds; make that "
                                 "column the group"));
  return groups;
}

int split_column(const Table& table, const Path& file, Doubts& doubts) {
  std::vector<int> unused;
  for (const int column :
       columns_like(table,
                    "(cv|k|data|val|validation|traintest|trainval|trainvaltest)?(split|folds?|set|"
                    "subset|partition)(id|index)?|phase|stage|mode|usage|cohort")) {
    if (table.header[column] == "fold") continue;
    const Variety variety(table, column);
    const auto unknown = std::ranges::count(variety.values, Side::unknown, side_named);
    if (unknown < std::ssize(variety.values)) {
      if (unknown > 0)
        doubts.push_back(
            doubt_about(file, Doubt::unused_column, "its column ", abridged(table.titles[column]),
                        " has words that are not train, val or test, whose cases would "
                        "be trained on; give each row one of those"));
      return column;
    }
    if (variety.repeats && variety.values.size() > 1) unused.push_back(column);
  }
  const std::vector<int> named_so =
      columns_like(table, ".*(split|folds?|set|partition)(id|index)?");
  for (const int column : table.column("fold") < 0 ? unused : std::vector<int>()) {
    if (std::ranges::count(named_so, column) > 0)
      doubts.push_back(
          doubt_about(file, Doubt::folds, "its column ", abridged(table.titles[column]),
                      " is not used; to choose the folds, give numbers in a column named fold"));
  }
  return -1;
}

void rename_columns(Table& table, const Path& file, const Reading& reading) {
  ColumnTitles titles = reading.columns;
  for (const auto& [name, title] : reading.planned_columns) {
    if (table.column(column_name(name)) < 0 && table.column(column_name(title)) >= 0)
      titles.emplace(name, title);
  }
  // Each is added as a copy, since one column may stand for several, as for case and group.
  const Table given{table.header, table.titles};
  for (const auto& [name, title] : titles) {
    const int source = given.column(column_name(title));
    require(std::ranges::count(given.header, column_name(title)) == 1, file.string(), ": has ",
            source < 0 ? "no column" : "several columns", " named ", abridged(title),
            " for --column ", name, "; its columns are ", abridged(join(given.titles, ", "), 1000));
    table.titles[source].clear();
    for (const int column : {source, given.column(column_name(name))}) {
      if (column >= 0) table.header[column].clear();
    }
    table.header.push_back(column_name(name));
    table.titles.push_back(name);
    for (Row& row : table.rows) row.push_back(row[source]);
  }
}

std::vector<int> shared_columns(const Table& table, const std::vector<int>& used, int group) {
  constexpr std::size_t most_values = 64;
  constexpr std::size_t most_letters = 64;
  constexpr std::size_t most_columns = 32;
  const int named = patient_column(table);
  const int patients = named >= 0 ? named : group;
  const std::size_t count =
      patients >= 0 ? Variety(table, patients).values.size() : table.rows.size();
  const std::vector<int> personal = columns_like(
      table,
      "(?!site|cent|hospital|institution|scanner|model|dataset).*name.*|(patient|subject)(id|uid|"
      "no|nr|"
      "number|code|key)?|"
      ".*(birth|dob|date|address|phone|mail|accession|mrn|physician|doctor|radiologist|"
      "comment|note|report).*");
  std::vector<int> found;
  for (int column = 0; column < std::ssize(table.header) && found.size() < most_columns; ++column) {
    if (table.header[column].empty() ||
        std::ranges::count(used, column) + std::ranges::count(personal, column) > 0)
      continue;
    const std::set<std::string> values = Variety(table, column).values;
    if (!values.empty() && values.size() <= std::min(most_values, count / 2) &&
        std::ranges::all_of(values,
                            [](const std::string& value) { return value.size() <= most_letters; }))
      found.push_back(column);
  }
  return found;
}

Doubts unused_columns(const Table& table, const Path& file, const std::vector<int>& used) {
  std::vector<std::string> titles;
  for (int column = 0; column < std::ssize(table.titles); ++column) {
    const auto has_a_cell = [&](const Row& row) { return !row[column].empty(); };
    if (!table.titles[column].empty() && std::ranges::count(used, column) == 0 &&
        std::ranges::any_of(table.rows, has_a_cell))
      titles.push_back(abridged(table.titles[column], 40));
  }
  if (titles.empty()) return {};
  return {doubt_about(file, Doubt::columns, "has ", counted(std::ssize(titles), "unused column"),
                      ": ", some_of(titles, 20))};
}

Doubts unread_targets(const Table& table, const Path& file) {
  const bool has_masks = table.column("mask") >= 0;
  const bool has_answers = !has_masks && table.column("class") < 0;
  const std::regex further("(mask|class)_?[0-9]+");
  const std::regex answer("(finding|value)_.+");
  const std::regex censoring("events?|censor(ed|ing)?");
  const bool has_values =
      has_answers && std::ranges::any_of(table.header, [](const std::string& title) {
        return title.starts_with("value");
      });
  Doubts doubts;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    const std::string title = table.header[column].substr(0, 40);
    const char* cause = nullptr;
    if (std::regex_match(title, further) || (!has_answers && std::regex_match(title, answer)))
      cause = "a model learns only one mask, one class, or one kind of answers";
    if (has_values && std::regex_match(title, censoring))
      cause = "censored times would be learnt as true ones";
    if (cause != nullptr)
      doubts.push_back(doubt_about(file, Doubt::unused_column, "its column ",
                                   abridged(table.titles[column]), " is not read, and ", cause,
                                   "; remove or rename it"));
  }
  return doubts;
}

}  // namespace voxtrain
