"""The YAML description of columns that heads ECSV, and that astropy adds to HDF5 and Parquet."""

from typing import Any


def read_meta(text: str) -> dict[str, Any]:
    """The description's strings, and each column's under `datatype`. No tag is acted on."""
    import yaml  # type: ignore[import-untyped, unused-ignore]

    try:
        meta = yaml.load(text, yaml.BaseLoader)
        columns = {column["name"]: _strings(column) for column in meta["datatype"]}
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise ValueError("its YAML header does not describe the columns") from error
    return {**_strings(meta), "datatype": columns}


def _strings(mapping: dict[str, Any]) -> dict[str, str]:
    """With aliases, a nested value of a few lines can print as gigabytes."""
    return {key: value for key, value in mapping.items() if isinstance(value, str)}


def read_units(text: str) -> dict[str, str]:
    return {name: c["unit"] for name, c in read_meta(text)["datatype"].items() if "unit" in c}
