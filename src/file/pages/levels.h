#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/limits.h"
#include "file/leaf.h"
#include "file/pages/page.h"

namespace lance_nd::file {

/// One of the two streams of levels: `&Run::rep` or `&Run::def`.
using LevelStream = uint16_t Run::*;

/// The layers that we declare, whatever the data. Lance cannot read a batch that spans a list page
/// whose struct layer is all-valid and one whose struct layer is nullable.
std::vector<LayerKind> NullableLayers(const LeafShape& shape);

/// Picks the codec for a stream that will be cut into `pieces`. `scheme` is used where it pays.
Codec ChooseLevelCodec(std::span<const Run> runs, LevelStream stream, size_t pieces, Scheme scheme);

/// `is_of_many` says that the page has many such pieces, so that their reading time counts.
void EncodeLevels(const Codec& codec, std::span<const Run> runs, LevelStream stream,
                  bool is_of_many, Bytes& out);

/// Turns the level streams of one page into runs with the def numbers of `LeafShape`.
class LevelDecoder {
 public:
  static Result<LevelDecoder> Make(const LeafShape& shape, const std::vector<LayerKind>& layers);

  /// Appends `count` levels. An absent codec stands for a stream of zeros.
  Status Decode(const Codec& rep_codec, ByteSpan rep, const Codec& def_codec, ByteSpan def,
                int64_t count, std::vector<Run>& out) const;

  /// Appends levels that are still numbered as in the page.
  Status Append(uint32_t rep, uint32_t def, int64_t count, std::vector<Run>& out) const;

 private:
  /// Appends `count` levels of one def, whose reps come next in `reps`.
  template <typename Reps>
  Status AppendAll(Reps& reps, uint16_t def, int64_t count, std::vector<Run>& out) const;

  uint16_t max_rep_ = 0;
  std::vector<uint16_t> our_def_;
  /// For each rep that goes on with a list: the first def that lies outside of that list.
  std::array<uint16_t, limits::kNesting> def_outside_{};
};

}  // namespace lance_nd::file
