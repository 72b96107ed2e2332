# Uses the command line of release 0.1, in an empty folder. Results may gain keys, and lose none.
set -Eeuo pipefail
trap 'echo "failed at line $LINENO" >&2' ERR
ID=__global_attrs__.id

# expect JSON COMMAND...: the command prints at least that with --json. "*" stands for any value,
# and at the end of a list for any further ones. The answers are compared at the end, since starting
# Python takes longer than a command.
expect() {
  local wanted=$1 found code=0
  shift
  found=$(lance-nd "$@" --json) || code=$?
  test "$code" = "${EXIT:-0}"
  printf '["%s", %s, %s]\n' "line ${BASH_LINENO[0]}" "$wanted" "$found" >>answers
}

exits() {
  local wanted=$1 code=0
  shift
  lance-nd "$@" >/dev/null </dev/null || code=$?
  test "$code" = "$wanted"
}

profile() {
  ncgen -o "in/$1.nc" <<END
netcdf profile {
dimensions: level = 3 ;
variables: float TEMP(level) ; TEMP:units = "degC" ; TEMP:_FillValue = -99.f ; int PRES(level) ;
  :id = $1 ; :cruise = ${3:-1} ;
data: TEMP = ${2:-1$1}, 5, _ ; PRES = 0, 50, 100 ;
}
END
}

mkdir in
for number in 0 1 2 3 4; do profile $number; done
echo "not NetCDF" >bad.nc
lance-nd --version | grep -q '^lance-nd '

expect '{"version": 1, "files_written": 2, "files_skipped": 1, "siblings": [], "skipped": [{"file": "bad.nc", "reason": "*"}]}' \
  create 'in/[01].nc' bad.nc t --stats --skip-errors --casting auto --compression auto \
  --target-size 1.5g --jobs 1 --file-attribute source_file --skip-attributes --skip-variables -v
expect '{"version": 2, "files_written": 1}' append in/2.nc t -j 1 --quiet --log-file log
test -s log
expect '{"version": 1, "files_written": 5}' create in/ raw --overwrite --raw --no-stats \
  --no-file-attribute --group-variables --compression zstd --casting promote --verbose
expect '{"version": 2}' add-stats raw -q
expect '{"stats": true, "raw": true}' info raw
exits 1 create in/ t
exits 2 create t

profile 0 30 '"second"'
touch -d '1 hour ago' in/0.nc
rm in/1.nc
expect '{"added": 0, "waiting": 2}' sync in/ t --dry-run --min-age 600
expect '{"version": 3, "added": 2, "changed": 1, "deleted": 1, "failed": 0, "unchanged": 1, "withheld": 0, "fragments_compacted": 0, "files": {"added": ["in/3.nc", "in/4.nc"], "changed": ["in/0.nc"], "deleted": ["in/1.nc"], "failed": []}}' \
  sync in/ t --no-compact --commit-every 100 --force-removal --bring-back
lance-nd sync in/ watched --interval 0.05 >/dev/null &
until lance-nd count watched >/dev/null 2>&1; do kill -0 $!; done
kill -INT $!
wait $!
# A failure, and not wrong usage: the flag is known, but Dask's client does not start.
LANCE_ND_PYTHON=/bin/false exits 1 verify t --scheduler tcp://127.0.0.1:8786

expect '{"version": 3, "timestamp": "*", "rows": 4, "variables": ["TEMP", "PRES"], "bytes": "*", "reclaimable_bytes": "*", "deleted_bytes": 0, "siblings": [{"name": "cruise", "field": "__global_attrs__.`cruise@string`"}], "fragments": [{"id": 1, "rows": 1, "deleted_rows": 0, "bytes": "*", "needs_compaction": true}, "*"], "advice": [{"command": "*", "reason": "*"}, "*"]}' \
  info t --target-size 128MiB
expect '{"rows": 2}' count t --at 1 --storage-option region=eu-west-1
expect '{"rows": 1}' count t --filter 'nd_any(TEMP > 25 AND PRES < 10)' --prune 'TEMP.values > 25' --pin
expect '{"rows": 4}' count t --filter \
  "nd_all(TEMP > 0) AND nd_count(TEMP IS NULL) = 1 AND nd_min(TEMP) = 5 AND nd_max(PRES) = 100"
expect '[{"attrs": {"id": 2, "source_file": "in/2.nc", "source_uri": "*", "source_mtime": "*", "source_size": "*"}, "variables": {"TEMP": {"dims": ["level"], "shape": [3], "dtype": "float", "attrs": {"units": "degC"}, "values": [12, 5, null]}}}]' \
  scan t --project TEMP --filter "TEMP.attrs.units = 'degC'" --limit 1 --values
expect '{"rows": 1, "points": [{"id": 0, "PRES": 0}]}' query t --select id,PRES --where 'TEMP > 25'
expect '{"rows": 3}' query t --select PRES --filter "$ID = 3" -o points.csv
test "$(tail -n 1 points.csv)" = 100
expect '{"rows": 6}' query t --select TEMP --at 1 --output points.parquet
expect '{"files_written": 2}' export t out --filter "$ID > 2" --project TEMP,PRES --jobs 1 --at 3
test "$(ncdump out/4.nc)" = "$(ncdump in/4.nc)"

expect '{"version": 4, "rows_deleted": 1, "source_files": ["in/3.nc"]}' delete t "$ID = 3" --dry-run
expect '{"version": 4, "rows_deleted": 1}' delete t "$ID = 3"
exits 1 delete t "$ID ="
expect '{"version": 4, "withheld": 1}' sync in/ t
expect '{"fragments_removed": 2}' compact t --cluster --dry-run
expect '{"version": 5, "fragments_removed": 2, "fragments_added": 1, "files_removed": 3, "files_added": 1, "replaced": [1, 2]}' \
  compact t --target-size 64m --deleted-fraction 0.2 --small-fraction 0.4 --large-factor 3 \
  --memory-limit 1GiB --sort-by id
expect '{"first": 1}' tag t first 1
expect '{"first": 1, "sorted": 5}' tag t sorted
expect '{"first": 1}' tag t sorted --delete
expect '{"first": 1}' tag t
expect '{"from": 1, "to": 5, "added": ["in/2.nc", "in/4.nc"], "removed": ["in/1.nc"], "changed": ["in/0.nc"], "changes": [{"key": "in/0.nc", "variables": ["TEMP"], "attributes": "*"}]}' \
  diff t first
expect '{"added": [2], "removed": [], "changed": []}' diff t 1 2 --key id
expect '{"version": 6}' restore t first --dry-run
expect '{"version": 6, "restored_version": 3, "rows": 4}' restore t 3
expect '{"rows": 4}' count t --at 2200-01-01T12:00
expect '[{"version": 1, "timestamp": "*", "operation": "create", "rows": 2, "rows_added": 2, "rows_removed": 0, "restored_version": null, "tags": ["first"]}, {"operation": "append"}, {"operation": "sync"}, {"operation": "delete"}, {"operation": "compact"}, {"operation": "restore", "restored_version": 3}]' \
  versions t
expect '{"old_versions": 0, "bytes_removed": 0}' cleanup t --older-than 14d
expect '{"old_versions": 3}' cleanup t --keep 2 --dry-run
expect '{"old_versions": 4, "bytes_removed": "*", "held_versions": [1]}' cleanup t --older-than 0s
exits 1 purge t "$ID = 4"
expect '{"rows_deleted": 1}' purge t "$ID = 4" --dry-run -y
expect '{"version": 7, "rows_deleted": 1, "old_versions": 1, "bytes_removed": "*", "removed_versions": [6], "source_files": ["in/4.nc"], "unchecked_files": []}' \
  purge t "$ID = 4" --yes

expect '{"ok": true, "version": 7, "problems": [], "newest_sound_version": 7, "files_checked": "*", "bytes_checked": "*", "files_without_checksums": 0, "repaired": false, "rows_dropped": 0}' \
  verify t --all-versions
expect '{"version": 1}' create in/0.nc damaged
expect '{"version": 2}' append in/2.nc damaged --casting auto
cp -r damaged before
expect '{"version": 3}' append in/3.nc damaged
for file in damaged/data/*; do [[ -e before/data/${file##*/} ]] || rm "$file"; done
EXIT=1 expect '{"ok": false, "newest_sound_version": 2, "problems": [{"file": "*", "message": "*", "versions": [3], "rows": 1, "source_files": "*"}]}' \
  verify damaged
expect '{"version": 4, "repaired": true, "rows_dropped": 1}' verify damaged --drop-damaged

python - <<'END'
import json


def fits(wanted, found):
    if isinstance(wanted, dict):
        return all(key in found and fits(value, found[key]) for key, value in wanted.items())
    if isinstance(wanted, list):
        has_length = len(found) >= len(wanted) - 1 if "*" in wanted else len(found) == len(wanted)
        return has_length and all(map(fits, wanted, found))
    return wanted in ("*", found)


text, position = open("answers").read(), 0
while position < len(text):
    (line, wanted, found), position = json.JSONDecoder().raw_decode(text, position)
    assert fits(wanted, found), (line, found)
    position += 1
print("done")
END
