"""After all that people do to a folder, a sync leaves a fresh load of it, less what was withdrawn.

LANCE_ND_FOLDER_SEEDS sets the number of seeds.
"""

import itertools
import os
import random
import shutil
from pathlib import Path

import pytest

import lance_nd
from tables import lance_ids, write_file

SEEDS = int(os.environ.get("LANCE_ND_FOLDER_SEEDS", "6"))


class Archive:
    """A place is the number of a subfolder and a name, so it is the same after a folder moves."""

    def __init__(self, base, seed):
        self.base, self.chance, self.numbers = base, random.Random(seed), itertools.count()
        self.root, self.uri = base / "archive", base / "t.lance"
        self.folders, self.splits = ["a", "b"], random.Random(seed)
        self.files, self.rows, self.links = {}, {}, []
        self.deleted, self.purged, self.purged_places = set(), set(), set()
        self.vacant, self.restorable, self.reissues = [], {}, set()
        # Some file of a folder must stay as it is, or nothing shows that the folder has moved.
        for folder in (0, 1):
            self.write((folder, "anchor.nc"))
        for _ in range(6):
            self.add()
        self.sync()

    def path(self, place):
        return self.root / self.folders[place[0]] / place[1]

    def write(self, place):
        number = self.files[place] = next(self.numbers)
        write_file(self.path(place), number, length=4 + number % 2)

    def new_place(self):
        if self.vacant and self.chance.random() < 0.5:
            return self.vacant.pop(self.chance.randrange(len(self.vacant)))
        return self.chance.randrange(2), f"{next(self.numbers)}.nc"

    def pick(self, among=None):
        while not (places := [p for p in sorted(among or self.files) if p[1] != "anchor.nc"]):
            self.add()
            among = None
        return self.chance.choice(places)

    def add(self):
        self.write(self.new_place())

    def correct(self):
        place = self.pick()
        before = self.path(place).stat()
        self.write(place)
        if self.chance.random() < 0.5:
            os.utime(self.path(place), ns=(before.st_atime_ns, before.st_mtime_ns))

    def touch(self):
        os.utime(self.path(self.pick()), (0, self.chance.randrange(10**9)))

    def rename(self):
        old, new = self.pick(), self.new_place()
        self.path(old).rename(self.path(new))
        self.files[new] = self.files.pop(old)
        self.vacant.append(old)

    def swap(self):
        one, other = self.pick(), self.pick()
        if one != other:
            aside = self.path(one).rename(self.base / "aside")
            self.path(other).rename(self.path(one))
            aside.rename(self.path(other))
            self.files[one], self.files[other] = self.files[other], self.files[one]

    def copy(self):
        old, new = self.pick(), self.new_place()
        shutil.copy(self.path(old), self.path(new))
        self.files[new] = self.files[old]

    def hide_a_copy(self):
        (self.root / ".snapshot").mkdir(exist_ok=True)
        shutil.copy2(self.path(self.pick()), self.root / ".snapshot")

    def link(self):
        link = self.path((self.chance.randrange(2), f"a_link{next(self.numbers)}.nc"))
        link.symlink_to("anchor.nc")

    def remove(self):
        place = self.pick()
        self.path(place).unlink()
        del self.files[place]
        self.vacant.append(place)

    def move_folder(self):
        which, name = self.chance.randrange(2), f"folder{next(self.numbers)}"
        (self.root / self.folders[which]).rename(self.root / name)
        self.folders[which] = name

    def move_archive(self):
        self.root = self.root.rename(self.base / f"archive{next(self.numbers)}")

    def copy_archive(self):
        self.sync()
        old, self.root = self.root, self.base / f"archive{next(self.numbers)}"
        shutil.copytree(old, self.root, symlinks=True, copy_function=shutil.copy)
        shutil.rmtree(old)
        self.restorable.clear()
        self.sync()

    def unmount(self):
        self.sync()
        away = self.root.rename(self.base / "away")
        self.root.mkdir()
        with pytest.raises(lance_nd.InvalidArgumentError, match="are gone"):
            lance_nd.sync(self.root, self.uri)
        away.replace(self.root)

    def delete(self):
        number = self.rows.get(self.pick(self.rows), -1)
        if lance_nd.open(self.uri).delete(f"id = {number}"):
            self.deleted.add(number)
            self.rows = {place: one for place, one in self.rows.items() if one != number}

    def purge(self):
        """Of a file that has always been in one place, since old versions remember the others."""
        place = self.chance.randrange(2), f"{next(self.numbers)}.nc"
        self.write(place)
        self.sync()
        assert lance_nd.open(self.uri).purge(f"id = {self.files[place]}")["rows_deleted"] == 1
        self.purged.add(self.rows.pop(place))
        self.purged_places.add(place)

    def restore(self):
        table = lance_nd.open(self.uri)
        if versions := sorted(self.restorable.keys() & dict(table.versions()).keys()):
            version = self.chance.choice(versions)
            table.restore(version)
            rows, deleted, purged_places = self.restorable[version]
            self.purged_places |= purged_places
            self.rows, self.deleted = dict(rows), set(deleted)

    def compact(self):
        lance_nd.open(self.uri).compact()

    def expected_rows(self):
        """A fresh load, less what was withdrawn. But a ban never removes a live row."""
        rows = {place: n for place, n in self.files.items() if self.rows.get(place) == n}
        left = {place: n for place, n in self.rows.items() if place not in rows}
        for place, number in sorted(self.files.items()):
            if place in rows:
                continue
            origins = [one for one in left if left[one] == number]
            rivals = [one for one in self.files if self.files[one] == number]
            in_doubt = [one for one in origins + rivals if one in self.purged_places]
            if (
                origins
                and len(rivals) + len(origins) > 2
                and (in_doubt or self.is_overwritten(origins))
            ):
                return None
            if origins:
                rows[place] = left.pop(origins[0])
        for place, number in self.files.items():
            if number in self.deleted | self.purged or (place, number) in self.reissues:
                if number in self.purged:
                    self.purged_places.add(place)
                if place in left:
                    rows[place] = left[place]
            elif place not in rows and (place in left or place not in self.purged_places):
                rows[place] = number
                self.purged_places.discard(place)
        return rows

    def is_overwritten(self, places):
        withdrawn = self.deleted | self.purged
        return any(self.files.get(p) in withdrawn or p in self.purged_places for p in places)

    def sync(self):
        expected = self.expected_rows()
        split_bytes = self.splits.choice([None, None, 16])
        result = lance_nd.sync(
            self.root, self.uri, force_removal=True, jobs=1, split_bytes=split_bytes
        )
        table = lance_nd.open(self.uri)
        rows = list(table.scan())
        places = {self.path(place): place for place in self.files}
        found = {places[Path(row.attrs["source_uri"])]: row.attrs["id"] for row in rows}
        assert (len(found), result["failed"]) == (len(rows), 0)
        # Among equal files, any may have got the row that decides a close case.
        if expected is None:
            assert set(found.values()) <= {*self.files.values(), *self.rows.values()}
            self.purged_places |= {place for place, n in self.files.items() if n in self.purged}
            self.purged_places -= {places[Path(name)] for name in result["files"]["changed"]}
        else:
            assert found == expected
        self.rows = found
        self.reissues |= {
            (p, n) for p, n in self.files.items() if p in self.purged_places and p not in found
        }
        self.restorable[table.version] = dict(found), set(self.deleted), set(self.purged_places)
        assert lance_nd.sync(self.root, self.uri, jobs=1)["version"] == table.version

    def compare_with_a_fresh_load(self):
        self.sync()
        lance_nd.ingest(self.root, self.base / "fresh.lance")
        fresh = {r.attrs["source_uri"]: r for r in lance_nd.open(self.base / "fresh.lance").scan()}
        for row in lance_nd.open(self.uri).scan():
            twin = fresh[row.attrs["source_uri"]]
            if twin.attrs["id"] not in self.deleted | self.purged | {n for _, n in self.reissues}:
                assert row.to_xarray().identical(twin.to_xarray())
        assert sorted(lance_ids(self.uri)) == sorted(self.rows.values())
        assert lance_nd.verify(self.uri)["ok"]


STEPS = {
    **dict.fromkeys(["add", "correct", "rename"], 4),
    **dict.fromkeys(["touch", "swap", "copy", "remove", "delete"], 3),
    **dict.fromkeys(["purge", "restore"], 2),
    **dict.fromkeys(["hide_a_copy", "link", "move_folder", "move_archive", "copy_archive"], 1),
    **dict.fromkeys(["unmount", "compact"], 1),
    "sync": 12,
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_table_follows_the_folder(tmp_path, seed):
    archive = Archive(tmp_path, seed)
    for step in archive.chance.choices(list(STEPS), list(STEPS.values()), k=100):
        print(step)
        getattr(archive, step)()
    archive.compare_with_a_fresh_load()
