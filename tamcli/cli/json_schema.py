from tamcli.cli.running import print_json


def json_schema() -> None:
    """Print the spec's JSON Schema, for editors."""
    from tamcli.spec.json_schema import spec_json_schema

    print_json(spec_json_schema())
