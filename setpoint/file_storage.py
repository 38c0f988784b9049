"""Turns SETPOINT_FILES into the settings of Django's default storage, which holds uploaded images and PDFs."""

from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit


def file_storage(place: str, ca_file: str) -> dict[str, object]:
    """`place` is a folder, or s3://bucket/prefix. The AWS SDK reads its keys and its endpoint from the environment."""
    if "://" not in place:
        options: dict[str, object] = {
            "location": Path(place).expanduser().resolve(),
            "allow_overwrite": True,
            "file_permissions_mode": 0o600,
            "directory_permissions_mode": 0o700,
        }
        return {"BACKEND": "django.core.files.storage.FileSystemStorage", "OPTIONS": options}
    url = urlsplit(place)
    if url.scheme != "s3" or not url.netloc:
        raise ValueError("SETPOINT_FILES is a folder, or s3://bucket/prefix.")
    if find_spec("storages") is None:
        raise ValueError("SETPOINT_FILES names an S3 bucket, which needs Setpoint to be installed with its extra s3.")
    from botocore.config import Config

    options = {
        "bucket_name": url.netloc,
        "location": url.path.strip("/"),
        "verify": ca_file or None,
        # By default, a bucket that does not answer would be waited for five minutes.
        "client_config": Config(connect_timeout=5, read_timeout=15, retries={"total_max_attempts": 2}),
    }
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}
