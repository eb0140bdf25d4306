#pragma once

#include <nlohmann/json.hpp>

namespace voxtrain {

/// What a template is filled with. It holds no markup: every text is escaped on its way in.
using PageData = nlohmann::json;

/// Fills templates/page.html.
std::string render_page(PageData data);

}  // namespace voxtrain
