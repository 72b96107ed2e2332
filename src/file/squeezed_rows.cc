#include "file/squeezed_rows.h"

#include <numeric>

#include "file/encodings/compression.h"

namespace lance_nd::file {
namespace {

template <typename T>
Bytes Squeezed(std::span<const T> items) {
  Bytes roomy;
  const ByteSpan bytes(reinterpret_cast<const uint8_t*>(items.data()), items.size_bytes());
  if (!bytes.empty()) Compress(Scheme::kLz4, 1, bytes, {}, roomy);
  return Bytes(roomy.span());
}

Status Unsqueeze(const Bytes& squeezed, Bytes& out) {
  return Decompress(Scheme::kLz4, squeezed.span(), UINT64_MAX, out);
}

}  // namespace

std::optional<SqueezedRows> SqueezedRows::Of(const LeafData& data) {
  constexpr size_t kLeastRatio = 4;
  const Values& values = data.values;
  SqueezedRows rows;
  rows.rows_ = data.rows;
  rows.values_ = Squeezed(values.data().span());
  if (kLeastRatio * rows.memory() > data.memory()) return std::nullopt;
  rows.runs_ = Squeezed<Run>(data.runs);
  if (values.width() == 0) {
    std::vector<uint32_t> lengths(values.count());
    for (int64_t i = 0; i < std::ssize(lengths); ++i) lengths[i] = values[i].size();
    rows.lengths_ = Squeezed<uint32_t>(lengths);
  }
  if (kLeastRatio * rows.memory() > data.memory()) return std::nullopt;
  return rows;
}

Status SqueezedRows::AppendTo(LeafData& out) const {
  Bytes runs, text, offsets;
  ARROW_RETURN_NOT_OK(Unsqueeze(runs_, runs));
  for (const Run& run : std::span(runs.as<Run>(), runs.size() / sizeof(Run)))
    AppendRun(out.runs, run.rep, run.def, run.count);
  out.rows += rows_;
  if (out.values.width() > 0) return Unsqueeze(values_, out.values.data());
  ARROW_RETURN_NOT_OK(Unsqueeze(values_, text));
  offsets.Put<uint32_t>(0);
  ARROW_RETURN_NOT_OK(Unsqueeze(lengths_, offsets));
  const std::span all(offsets.as<uint32_t>(), offsets.size() / sizeof(uint32_t));
  std::partial_sum(all.begin(), all.end(), all.begin());
  out.values.AppendVariable(text.data(), all.data(), std::ssize(all) - 1);
  return Status::OK();
}

}  // namespace lance_nd::file
