"""AWS's config files, values of storage options, and replies of servers."""

from pathlib import Path

TEXTS = [
    '[default]\nregion: eu-west-1\n; note\n[profile "a b"]\nservices = own\r\n',
    "[services own]\ns3 =\n  endpoint_url = https://a.example.org\nsts =\n\tendpoint_url = b\n",
    "AccountName=ours;AccountKey=a2V5;EndpointSuffix=example.org",
    "BlobEndpoint=https://other.blob.example.org;SharedAccessSignature=sv=1&sig=a%2Bb",
    "BlobEndpoint=http://127.0.0.1:10000/ours;UseDevelopmentStorage=true",
    "https://[::1]:9000/path/",
    "1m 30.5s",
    '<?xml version="1.0"?><Blobs><Name Encoded="true">a&amp;b</Name><Size>1</Size></Blobs>',
    '{"items": [{"name": "a", "size": 1.5, "held": true, "owner": null}]}',
    "2024-03-01T12:00:00.123+01:00",
    "Sun, 06 Nov 1994 08:49:37 GMT",
]


def write(folder: Path) -> None:
    for number, text in enumerate(TEXTS):
        (folder / f"{number}.txt").write_text(text)
