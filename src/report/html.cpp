#include "html.hpp"

#include <iomanip>

#include "voxtrain/base/table.hpp"

namespace voxtrain {

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : name_as_utf8(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? concat("&#", int{letter}, ';') : std::string(1, letter);
  }
  return safe;
}

std::string html_table(const std::vector<std::vector<std::string>>& rows,
                       const std::string& css_class) {
  std::string html = concat("<table class='", css_class, "'>");
  for (const auto& row : rows) {
    const std::string cell = &row == rows.data() ? "th>" : "td>";
    html += concat("<tr><", cell, join(row, concat("</", cell, '<', cell)), "</", cell, "</tr>\n");
  }
  return html + "</table>\n";
}

Colour colour_of(std::size_t index) {
  constexpr std::array<Colour, 7> okabe_ito{{{0, 114, 178},
                                             {230, 159, 0},
                                             {0, 158, 115},
                                             {204, 121, 167},
                                             {86, 180, 233},
                                             {213, 94, 0},
                                             {240, 228, 66}}};
  if (index < okabe_ito.size()) return okabe_ito[index];
  const auto part = [&](std::size_t stride) {
    return static_cast<std::uint8_t>(64 + index * stride % 192);
  };
  return {part(67), part(109), part(151)};
}

std::string css_colour(std::size_t index) {
  const auto [red, green, blue] = colour_of(index);
  return concat('#', std::hex, std::setw(6), std::setfill('0'), (red * 256 + green) * 256 + blue);
}

std::string legend_entry(std::size_t index, const std::string& text) {
  return concat("<i style='background:", css_colour(index), "'></i>", escaped(text));
}

std::string cell_of(const Estimate& estimate, int decimals) {
  return show({estimate.value}, decimals) +
         (std::isnan(estimate.low) ? ""
                                   : concat("<small>", fixed(estimate.low, decimals), "–",
                                            fixed(estimate.high, decimals), "</small>"));
}

}  // namespace voxtrain
