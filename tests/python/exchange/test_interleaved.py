"""Our changes and pylance's, in a seeded order. Set LANCE_ND_EXCHANGE_SEEDS for more runs."""

import contextlib
import datetime
import os
import random

import lance
import pyarrow as pa
import pytest

import lance_nd
from exchange.casts import ID, SHIP, commit_detached, make_casts, make_old, write_cast
from programs import cli, run

SEEDS = int(os.environ.get("LANCE_ND_EXCHANGE_SEEDS", "6"))
EXTENSION = b"ARROW:extension:name"


def variables_of(dataset):
    return [
        f.name for f in dataset.schema if (f.metadata or {}).get(EXTENSION) == b"nd_arrow.array"
    ]


def content_of(dataset, **options):
    """For each row its id, and the values of its variables and plain columns."""
    variables = variables_of(dataset)
    return [
        {
            "id": row["__global_attrs__"]["id"],
            **{
                name: cell["values"] if name in variables else cell
                for name, cell in row.items()
                if cell is not None and not name.startswith("__")
            },
        }
        for row in dataset.to_table(**options).to_pylist()
    ]


def unordered(rows):
    return sorted(str(sorted(row.items())) for row in rows)


class Steps:
    """Each method that starts with `lance_` or `our_` is one change."""

    def __init__(self, folder, seed):
        self.folder = folder
        self.random = random.Random(seed)
        self.table = make_casts(folder)
        self.count = 3
        self.purged = set()
        self.side_versions = {}

    @property
    def dataset(self):
        return lance.dataset(self.table)

    def fresh(self):
        self.count += 1
        return self.count

    def some_id(self):
        return self.random.choice(content_of(self.dataset))["id"]

    def some_variable(self):
        return self.random.choice(variables_of(self.dataset))

    def some_version(self):
        return self.random.choice(self.dataset.versions())["version"]

    def some_rows(self):
        """One row with other values in a variable, and its stats as they were."""
        rows = self.dataset.to_table(filter=f"{ID} = {self.some_id()}", limit=1)
        name = self.some_variable()
        cell = rows[name][0].as_py()
        if cell is None:
            return rows
        field = rows.schema.field(name)
        changed = pa.array([{**cell, "values": [5000 + self.fresh()]}], field.type)
        return rows.set_column(rows.schema.get_field_index(name), field, changed)

    def keyed(self):
        if "key" in self.dataset.schema.names:
            self.dataset.drop_columns(["key"])
        self.dataset.add_columns({"key": ID})

    def lance_insert(self):
        version = self.random.choice(["2.1", "2.2"])
        self.dataset.insert(self.some_rows(), data_storage_version=version)

    def lance_commit_batch(self):
        dataset = self.dataset
        parts = [lance.fragment.write_fragments(self.some_rows(), dataset) for _ in range(2)]
        appends = [lance.LanceOperation.Append(part) for part in parts]
        dataset.commit_batch(dataset, [lance.Transaction(dataset.version, one) for one in appends])

    def lance_delete(self):
        self.dataset.delete(f"{ID} = {self.some_id()}")

    def lance_update(self):
        update = {self.some_variable(): self.some_variable()}
        self.dataset.update(update, where=f"{ID} = {self.some_id()}")

    def lance_merge_insert(self):
        self.keyed()
        merge = self.dataset.merge_insert("key").when_matched_update_all()
        merge.when_not_matched_insert_all().execute(self.some_rows())

    def lance_merge_insert_some_columns(self):
        self.keyed()
        rows = self.some_rows().select([*variables_of(self.dataset), "key"])
        self.dataset.merge_insert("key").when_matched_update_all().execute(rows)

    def lance_merge(self):
        self.keyed()
        key = pa.array([self.some_id()], pa.int32())
        self.dataset.merge(pa.table({"key": key, f"note{self.fresh()}": ["seen"]}), "key")

    def lance_update_columns(self):
        self.keyed()
        dataset = self.dataset
        rows = self.some_rows().select([*variables_of(dataset), "key"])
        fragment, fields = self.random.choice(dataset.get_fragments()).update_columns(rows, "key")
        update = lance.LanceOperation.Update(updated_fragments=[fragment], fields_modified=fields)
        lance.LanceDataset.commit(self.table, update, read_version=dataset.version)

    def lance_add_plain_column(self):
        self.dataset.add_columns({f"plain{self.fresh()}": f"{ID} + 1"})

    def lance_add_empty_column(self):
        self.dataset.add_columns(pa.field(f"empty{self.fresh()}", pa.string()))

    def lance_add_variable(self):
        dataset, name = self.dataset, self.some_variable()
        schema = pa.schema([dataset.schema.field(name).with_name(f"copy{self.fresh()}")])
        dataset.add_columns(pa.table([dataset.to_table([name])[0]], schema).to_reader())

    def lance_drop_column(self):
        names = [name for name in self.dataset.schema.names if name != "__global_attrs__"]
        name = self.random.choice(names)
        if variables_of(self.dataset) != [name]:
            self.dataset.drop_columns([f"`{name}`"])

    def lance_rename(self):
        free = [name for name in ("temp", "salt") if name not in self.dataset.schema.names]
        name = self.random.choice([*free, f"name{self.fresh()}"])
        self.dataset.alter_columns({"path": self.some_variable(), "name": name})

    def lance_cast(self):
        self.keyed()
        self.dataset.alter_columns({"path": "key", "data_type": pa.int64(), "nullable": True})

    def lance_compact(self):
        self.dataset.optimize.compact_files(defer_index_remap=self.random.random() < 0.5)

    def lance_create_index(self):
        column, kind = self.random.choice([ID, SHIP]), self.random.choice(["BTREE", "BITMAP"])
        self.dataset.create_scalar_index(column, kind, replace=True)

    def lance_optimize_indices(self):
        self.dataset.optimize.optimize_indices()

    def lance_drop_index(self):
        for index in self.dataset.describe_indices()[:1]:
            self.dataset.drop_index(index.name)

    def lance_restore(self):
        lance.dataset(self.table, version=self.some_version()).restore()

    def lance_overwrite(self):
        self.dataset.insert(self.dataset.to_table(), mode="overwrite")

    def lance_truncate(self):
        rows = self.dataset.to_table()
        self.dataset.truncate_table()
        self.dataset.insert(rows)

    def lance_cleanup(self):
        # Lance's own cleanup takes the files of detached versions.
        if not any(isinstance(version, int) for version in self.side_versions):
            self.dataset.cleanup_old_versions(
                datetime.timedelta(0), error_if_tagged_old_versions=False
            )

    def lance_expire_versions(self):
        self.dataset.expire_versions(
            before_version=self.some_version(), error_if_tagged_old_versions=False
        )

    def lance_migrate_manifest_paths(self):
        self.dataset.migrate_manifest_paths_v2()

    def attach_log(self):
        self.dataset.initialize_mem_wal(unsharded=True)

    def lance_tag(self):
        for name in self.dataset.tags.list():
            return self.dataset.tags.delete(name)
        return self.dataset.tags.create("mark", self.some_version())

    def lance_branch(self):
        if self.side_versions.pop(("trial", None), None) is not None:
            self.dataset.branches.delete("trial")
        else:
            branch = self.dataset.create_branch("trial")
            branch.insert(self.some_rows())
            self.side_versions["trial", None] = content_of(branch)

    def lance_commit_detached(self):
        version = commit_detached(self.table, self.some_rows())
        self.side_versions[version] = content_of(lance.dataset(self.table, version=version))

    def lance_describe(self):
        note = {"note": str(self.fresh())}
        self.dataset.update_config(note)
        self.dataset.update_config({"note": None})
        self.dataset.update_metadata(note)
        self.dataset.update_schema_metadata(note)
        self.dataset.update_field_metadata({self.some_variable(): note})

    def lance_add_base(self):
        name = f"base{self.fresh()}"
        self.dataset.add_bases([lance.DatasetBasePath(str(self.folder / name), name=name)])

    @contextlib.contextmanager
    def leaving(self, is_kept=lambda _: True, added=()):
        """The rows afterwards must be these."""
        expected = [*filter(is_kept, content_of(self.dataset)), *added]
        yield
        assert unordered(content_of(self.dataset)) == unordered(expected)

    def our_append(self):
        number = self.fresh()
        row = {"id": number, "temp": [float(number)], "salt": [1000.0 + number]}
        with self.leaving(added=[row]):
            cli("append", write_cast(self.folder, number), self.table)

    def our_sync(self):
        number = self.fresh()
        write_cast(self.folder, number)
        cli("sync", self.folder / "in", self.table)
        assert number in [row["id"] for row in content_of(self.dataset)]

    def our_delete(self):
        number = self.some_id()
        with self.leaving(lambda row: row["id"] != number):
            cli("delete", self.table, f"{ID} = {number}")

    def our_purge(self):
        number, version = self.some_id(), self.dataset.version
        result = run("purge", self.table, f"{ID} = {number}", "--yes")
        if result.returncode == 0:
            self.purged.add(number)
            for entry in self.dataset.versions():
                rows = content_of(lance.dataset(self.table, version=entry["version"]))
                assert number not in [row["id"] for row in rows]
        else:
            assert " holds " in result.stderr
            assert self.dataset.version == version

    def our_compact(self):
        options = self.random.choice([[], ["--order-by", "id"], ["--cluster"], ["--forget-order"]])
        with self.leaving():
            cli("compact", self.table, *options)

    def our_add_stats(self):
        with self.leaving():
            cli("add-stats", self.table)

    def our_set_column_defaults(self):
        codec = self.random.choice(["zstd", "lz4", "none"])
        with self.leaving():
            lance_nd.open(self.table).set_column_defaults({"compression": codec})

    def our_restore(self):
        version = self.some_version()
        cli("restore", self.table, version)
        assert content_of(self.dataset) == content_of(lance.dataset(self.table, version=version))

    def our_cleanup(self):
        make_old(self.table)
        with self.leaving():
            cli("cleanup", self.table, "--keep", 2)

    def check(self):
        dataset, table = self.dataset, lance_nd.open(self.table)
        dataset.validate()
        rows, variables = content_of(dataset), variables_of(dataset)
        assert [
            {"id": row["attrs"]["id"], **{n: v["values"] for n, v in row["variables"].items()}}
            for row in cli("scan", self.table, "--values")
        ] == [{name: row[name] for name in row if name in ["id", *variables]} for row in rows]
        assert not self.purged & {row["id"] for row in rows}

        for name in variables:
            for low in (0, 1000, 5000):
                predicate = f"nd_any({name} BETWEEN {low} AND {low + 999})"
                expected = sum(low <= row.get(name, [-1])[0] <= low + 999 for row in rows)
                assert table.count_rows(filter=predicate) == expected, predicate
                assert table.preview_delete(predicate)["rows_deleted"] == expected, predicate
        for predicate in (f"{ID} >= 0", f"{SHIP} >= 'ship'"):
            assert unordered(content_of(dataset, filter=predicate)) == unordered(rows)
        for version, content in self.side_versions.items():
            assert content_of(dataset.checkout_version(version)) == content
        assert cli("verify", self.table)["problems"] == []


@pytest.mark.parametrize("seed", range(SEEDS))
def test_we_and_pylance_agree_after_every_step(tmp_path, seed):
    steps = Steps(tmp_path, seed)
    theirs = [name for name in dir(Steps) if name.startswith("lance_")]
    ours = [name for name in dir(Steps) if name.startswith("our_")]
    order = [*theirs, *ours, *ours]
    steps.random.shuffle(order)
    # With a write-ahead log, Lance refuses several of its own changes.
    for name in [*order, "attach_log", *steps.random.sample(ours, 4)]:
        print(name)
        if steps.dataset.count_rows() < 3:
            steps.our_append()
        getattr(steps, name)()
        steps.check()
    cli("export", steps.table, tmp_path / "out")
