"""The YAML description of columns that heads ECSV, and that astropy adds to HDF5 and Parquet."""

from typing import Any


def read_meta(text: str) -> dict[str, Any]:
    """The description as plain strings, lists and dicts. No tag in it is acted on."""
    import yaml  # type: ignore[import-untyped, unused-ignore]

    try:
        meta = yaml.load(text, yaml.BaseLoader)
        columns = {column["name"]: dict(column) for column in meta["datatype"]}
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise ValueError("its YAML header does not describe the columns") from error
    return {**meta, "datatype": columns}


def read_units(text: str) -> dict[str, str]:
    return {name: c["unit"] for name, c in read_meta(text)["datatype"].items() if "unit" in c}
