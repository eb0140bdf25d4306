#include "render.hpp"

#include <inja/inja.hpp>

#include "report_templates.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

void convert_to_utf8(PageData& data) {
  if (data.is_string()) data = name_as_utf8(data.get<std::string>());
  if (!data.is_structured()) return;
  for (PageData& part : data) convert_to_utf8(part);
}

}  // namespace

std::string render_page(PageData data) {
  inja::Environment engine;
  engine.set_html_autoescape(true);
  engine.set_search_included_templates_in_files(false);
  for (const auto& [path, text] : embedded::report_templates)
    engine.include_template(path, engine.parse(text));
  convert_to_utf8(data);
  return engine.render(R"({% include "page.html" %})", data);
}

}  // namespace voxtrain
