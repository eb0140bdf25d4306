// A workbook is a zip archive of XML, which libzip and pugixml read. FreeXL would do both, but
// gives nothing for inline text, 0 for a formula's text, and only the end of a text in two fonts.
#include "workbook.hpp"

#include <zip.h>

#include <chrono>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <map>
#include <pugixml.hpp>
#include <regex>
#include <utility>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

using Node = pugi::xml_node;

/// Writers differ in the prefixes of their names.
bool is_named(const auto& item, std::string_view name) {
  const std::string_view whole = item.name();
  return whole.substr(whole.find(':') + 1) == name;
}

std::vector<Node> children(const Node& parent, std::string_view name) {
  std::vector<Node> found;
  for (const Node& node : parent.children()) {
    if (is_named(node, name)) found.push_back(node);
  }
  return found;
}

Node child(const Node& parent, std::string_view name) {
  return parent.find_child([&](const Node& node) { return is_named(node, name); });
}

/// It may be in runs of several fonts.
std::string text_in_runs(const Node& node) {
  std::string text = child(node, "t").text().get();
  for (const Node& run : children(node, "r")) text += child(run, "t").text().get();
  // Excel's way to write a line's end.
  for (std::size_t at = 0; (at = text.find("_x000D_", at)) != std::string::npos;) text.erase(at, 7);
  return text;
}

/// The column and the row of "B7", each from 1, or 0 where there is none.
std::pair<std::size_t, std::size_t> place_named(std::string_view name) {
  std::size_t column = 0;
  for (int letters = 0; letters < 3 && !name.empty() && name[0] >= 'A' && name[0] <= 'Z';
       ++letters, name.remove_prefix(1))
    column = 26 * column + (name[0] - 'A' + 1);
  return {column, std::max<std::int64_t>(parse_integer(name).value_or(0), 0)};
}

class Workbook {
 public:
  explicit Workbook(const Path& file) : file_(file) {
    zip_t* opened = zip_open(file.c_str(), ZIP_RDONLY, nullptr);
    check(opened != nullptr);
    archive_ = Handle<zip_t*, zip_discard>(opened);
    const pugi::xml_document book = part("xl/workbook.xml");
    counts_from_1904_ =
        child(book.document_element(), "workbookPr").attribute("date1904").as_bool();
    is_never_worked_out_ =
        child(book.document_element(), "calcPr").attribute("fullCalcOnLoad").as_bool();
    std::string id;
    for (const Node& sheet : children(child(book.document_element(), "sheets"), "sheet")) {
      if (std::string_view(sheet.attribute("state").as_string("visible")) != "visible") continue;
      if (sheets.empty())
        id = sheet.find_attribute([](const auto& one) { return is_named(one, "id"); }).value();
      sheets.push_back(abridged(sheet.attribute("name").value(), 40));
    }
    const pugi::xml_document links = part("xl/_rels/workbook.xml.rels");
    for (const Node& link : children(links.document_element(), "Relationship")) {
      const std::string_view kind = link.attribute("Type").value();
      const Path target = (Path("/xl") / link.attribute("Target").value()).relative_path();
      if (link.attribute("Id").value() == id) sheet_ = target;
      if (kind.ends_with("/sharedStrings")) read_strings(part(target).document_element());
      if (kind.ends_with("/styles")) read_styles(part(target).document_element());
    }
  }

  [[nodiscard]] std::string csv() {
    const pugi::xml_document sheet = part(sheet_);
    read_cells(child(sheet.document_element(), "sheetData"));
    for (const Node& merged : children(child(sheet.document_element(), "mergeCells"), "mergeCell"))
      fill_down(merged.attribute("ref").value());
    std::string csv;
    for (std::size_t line = 1; const auto& [number, cells] : rows_) {
      csv.append(number - std::exchange(line, number), '\n');
      std::size_t last = 1;
      for (const auto& [column, text] : cells)
        csv += concat(std::string(column - std::exchange(last, column), ','),
                      std::quoted(text, '"', '"'));
      csv.append(columns_ - last, ',');
      check_size(csv.size());
    }
    return csv;
  }

  std::vector<std::string> sheets;

 private:
  /// What a cell's format adds to its number.
  struct Style {
    bool is_date = false;
    int least_digits = 0;  ///< as for 007
  };

  void check(bool is_sound) const {
    require(is_sound, file_.string(),
            ": is cut short, or is not an .xlsx workbook; copy it again, or save it as CSV");
  }

  void check_size(std::size_t bytes) const {
    if (bytes > max_description_bytes)
      fail(file_.string(), ": holds over ", show_bytes(max_description_bytes),
           "; remove the columns that are not needed, or save it as CSV");
  }

  [[nodiscard]] pugi::xml_document part(const Path& name) const {
    zip_stat_t member{};
    check(zip_stat(archive_.get(), name.c_str(), ZIP_FL_NOCASE, &member) == 0);
    check_size(member.size);
    zip_file_t* opened = zip_fopen_index(archive_.get(), member.index, 0);
    check(opened != nullptr);
    const Handle<zip_file_t*, zip_fclose> stream(opened);
    std::string xml(member.size + 1, '\0');  // the checksum is compared on a read past the end
    check(std::cmp_equal(zip_fread(opened, xml.data(), xml.size()), member.size) &&
          zip_fread(opened, &xml.back(), 1) == 0);
    pugi::xml_document document;
    check(document.load_buffer(xml.data(), member.size,
                               pugi::parse_default | pugi::parse_ws_pcdata_single));
    return document;
  }

  void read_strings(const Node& table) {
    for (const Node& entry : children(table, "si")) strings_.push_back(text_in_runs(entry));
  }

  void read_styles(const Node& sheet) {
    static const std::regex literals(R"("[^"]*"|\[[^\]]*\]|\\.)");
    std::map<int, Style> formats;
    for (const int built_in : {14, 15, 16, 17, 22}) formats[built_in].is_date = true;
    for (const Node& format : children(child(sheet, "numFmts"), "numFmt")) {
      const std::string code = std::regex_replace(
          lower_case(format.attribute("formatCode").value()).substr(0, 255), literals, "");
      formats[format.attribute("numFmtId").as_int()] = {
          code.find_first_of("dy") != std::string::npos,
          code.find_first_not_of('0') == std::string::npos ? static_cast<int>(code.size()) : 0};
    }
    for (const Node& style : children(child(sheet, "cellXfs"), "xf"))
      styles_.push_back(formats[style.attribute("numFmtId").as_int()]);
  }

  void put(std::size_t row, std::size_t column, const std::string& text) {
    if (text.empty()) return;
    check_size(bytes_ += text.size() + 1);
    columns_ = std::max(columns_, column);
    rows_[row][column] = text;
  }

  /// A row or a cell that does not say where it is follows the one before it.
  void read_cells(const Node& data) {
    // XlsxWriter asks for them to be worked out, and until then gives every formula 0.
    is_never_worked_out_ =
        is_never_worked_out_ &&
        data.find_node([](const Node& node) {
              return is_named(node, "f") &&
                     child(node.parent(), "v").text().as_string("0") != std::string_view("0");
            })
            .empty();
    constexpr std::size_t most_rows = std::size_t{1} << 20U;
    for (std::size_t number = 0; const Node& row : children(data, "row")) {
      number = row.attribute("r").as_ullong(number + 1);
      check(number > 0 && number <= most_rows);
      for (std::size_t column = 0; const Node& cell : children(row, "c")) {
        const std::size_t named = place_named(cell.attribute("r").value()).first;
        put(number, column = named > 0 ? named : column + 1, text_of(cell));
      }
    }
  }

  /// Rows that have nothing else, as under a tall header, stay empty.
  void fill_down(std::string_view range) {
    const auto [column, top] = place_named(range.substr(0, range.find(':')));
    const std::size_t bottom = place_named(range.substr(range.find(':') + 1)).second;
    auto row = rows_.find(top);
    if (row == rows_.end() || !row->second.contains(column)) return;
    const std::string text = row->second[column];
    for (++row; row != rows_.end() && row->first <= bottom; ++row) put(row->first, column, text);
  }

  [[nodiscard]] std::string text_of(const Node& cell) const {
    const std::string_view kind = cell.attribute("t").as_string("n");
    if (kind == "inlineStr") return text_in_runs(child(cell, "is"));
    std::string value = child(cell, "v").text().get();
    if (!child(cell, "f").empty() && (is_never_worked_out_ || (value.empty() && kind != "str")))
      return std::string(unworked_formula);
    if (value.empty()) return value;
    if (kind == "b") return value == "0" ? "FALSE" : "TRUE";
    if (kind == "s") {
      const std::int64_t index = parse_integer(value).value_or(-1);
      check(index >= 0 && index < std::ssize(strings_));
      return strings_[index];
    }
    const std::optional<double> number = parse_number(value);
    if (kind != "n" || !number) return value;
    const std::size_t style = cell.attribute("s").as_ullong();
    return as_shown(*number, style < styles_.size() ? styles_[style] : Style());
  }

  [[nodiscard]] std::string as_shown(double number, const Style& style) const {
    namespace time = std::chrono;
    if (style.is_date && number >= 1 && number < 3e6) {
      const time::sys_days start =
          counts_from_1904_ ? time::year(1904) / 1 / 1 : time::year(1899) / 12 / 30;
      const time::year_month_day date(start + time::days(static_cast<int>(number)));
      return concat(int{date.year()}, '-', zero_padded(unsigned{date.month()}, 2), '-',
                    zero_padded(unsigned{date.day()}, 2));
    }
    if (number >= 0 && number < 1e18 && number == std::floor(number))
      return zero_padded(static_cast<std::int64_t>(number), style.least_digits);
    return concat(std::setprecision(15), number);
  }

  Path file_;
  Handle<zip_t*, zip_discard> archive_;
  Path sheet_;
  std::vector<std::string> strings_;
  std::vector<Style> styles_;
  bool counts_from_1904_ = false;
  bool is_never_worked_out_ = false;
  std::map<std::size_t, std::map<std::size_t, std::string>> rows_;  ///< their cells that have text
  std::size_t columns_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

std::string first_sheet_as_csv(const Path& file, std::vector<std::string>* sheets) {
  Workbook book(file);
  if (sheets != nullptr) *sheets = book.sheets;
  return book.csv();
}

bool is_workbook(const Path& file) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(file, absent))
    return false;  // a pipe can be read only once
  std::string start(4, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  require(start != "\xD0\xCF\x11\xE0" && lower_case(file.extension().string()) != ".ods",
          file.string(),
          ": is an .xls or .ods workbook, or has a password; save it as plain .xlsx, or as CSV");
  return start == "PK\3\4";
}

}  // namespace voxtrain
