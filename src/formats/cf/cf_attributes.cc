#include "formats/cf/cf_attributes.h"

#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {

std::optional<std::string> TextOf(const FileAttribute* attr) {
  if (attr == nullptr || !IsText(attr->type)) return std::nullopt;
  std::string_view bytes = attr->packed;
  if (attr->type == kString) {
    PackedReader strings(bytes);
    bytes = strings.String().value_or("");
    if (!strings.ok() || !strings.done()) return std::nullopt;
  }
  std::string text = ToUtf8(bytes);
  if (text.find('\0') != std::string::npos) std::erase(text, '\0');
  return text;
}

CfAttributes::CfAttributes(FileVariable& variable) {
  for (FileAttribute& attr : variable.attrs) {
    const auto note = [&](std::string_view name, FileAttribute*& found) {
      if (found == nullptr && attr.name == name) found = &attr;
    };
    note("_FillValue", fill_value);
    note("missing_value", missing_value);
    note("scale_factor", scale_factor);
    note("add_offset", add_offset);
    note("_Unsigned", is_unsigned);
    note("_Encoding", text_encoding);
    note("dtype", dtype);
    note("units", units);
    note("calendar", calendar);
    note("bounds", bounds);
    note("coordinates", coordinates);
    note("least_significant_digit", least_significant_digit);
  }
  units_text = TextOf(units).value_or("");
  if (calendar != nullptr) calendar_text = TextOf(calendar).value_or("");
}

}  // namespace lance_nd::netcdf
