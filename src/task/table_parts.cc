#include "task/task.h"

namespace lance_nd {

void ToMessage(const table::Manifest& manifest, MessageWriter& message) {
  message.Put(AsText(table::SerializeManifest(manifest).span()));
}

void ToMessage(const table::Fragment& fragment, MessageWriter& message) {
  message.Put(table::Manifest{.schema = std::make_shared<file::Schema>(), .fragments = {fragment}});
}

void ToMessage(const file::Schema& schema, MessageWriter& message) {
  message.Put(table::Manifest{.schema = std::make_shared<file::Schema>(schema)});
}

void ToMessage(const file::Field& field, MessageWriter& message) {
  message.Put(file::Schema{.fields = {field}});
}

void FromMessage(MessageReader& message, table::Manifest& manifest) {
  message.Fail(table::ParseManifest(AsBytes(message.Get<std::string_view>())).Value(&manifest));
}

void FromMessage(MessageReader& message, table::Fragment& fragment) {
  auto holder = message.Get<table::Manifest>();
  if (holder.fragments.size() != 1) return message.Fail(GarbledMessage());
  fragment = std::move(holder.fragments[0]);
}

void FromMessage(MessageReader& message, file::Schema& schema) {
  if (const auto holder = message.Get<table::Manifest>(); holder.schema) schema = *holder.schema;
}

void FromMessage(MessageReader& message, file::Field& field) {
  auto holder = message.Get<file::Schema>();
  if (holder.fields.size() != 1) return message.Fail(GarbledMessage());
  field = std::move(holder.fields[0]);
}

}  // namespace lance_nd
