"""Judge Compute Engine's requests and replies by Google's discovery document, and apply field masks."""
import functools
import json
import os
import pathlib
import re

COMMON_TYPES = {"string": str, "integer": int, "number": (int, float), "boolean": bool, "object": dict,
                "array": list}


@functools.lru_cache(maxsize=None)
def load():
    """The document that google-api-python-client ships, or None without the conda environment."""
    pattern = "lib/python3*/site-packages/googleapiclient/discovery_cache/documents/compute.v1.json"
    folder = os.environ.get("SCLOUD_CONDA")
    path = folder and next(pathlib.Path(folder).glob(pattern), None)
    return Discovery(json.loads(path.read_text())) if path else None


def parse_mask(text):
    """"a,b/c(d,e)" as {"a": {}, "b": {"c": {"d": {}, "e": {}}}}."""
    root = {}
    groups, node = [root], root
    for token in re.findall(r"[^,/()]+|[,()]", text):
        if token == "(":
            groups.append(node)
        elif token == ")":
            groups.pop()
        elif token == ",":
            node = groups[-1]
        else:
            node = node.setdefault(token, {})
    assert len(groups) == 1, f"unbalanced field mask {text}"
    return root


def apply_mask(value, mask):
    if not mask:
        return value
    if isinstance(value, list):
        return [apply_mask(each, mask) for each in value]
    return {key: apply_mask(each, mask.get(key, mask.get("*"))) for key, each in value.items()
            if key in mask or "*" in mask}


class Discovery:
    """Every check raises AssertionError."""

    def __init__(self, document):
        self.document = document

    def method(self, name):
        resource, verb = name.split(".")
        return self.document["resources"][resource]["methods"][verb]

    def resolve(self, schema):
        return self.document["schemas"][schema["$ref"]] if "$ref" in schema else schema

    def member(self, schema, key, where):
        member = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        assert member, f"{where} has no member {key}"
        return member

    def check(self, value, schema, where):
        schema = self.resolve(schema)
        assert isinstance(value, COMMON_TYPES[schema["type"]]), f"{where} must be of type {schema['type']}"
        if isinstance(value, dict):
            for key, each in value.items():
                self.check(each, self.member(schema, key, where), f"{where}.{key}")
        elif isinstance(value, list):
            for each in value:
                self.check(each, schema["items"], f"{where}[]")
        elif isinstance(value, str):
            self.check_text(value, schema, where)

    @staticmethod
    def check_text(text, schema, where):
        patterns = {"boolean": "true|false", "int32": r"-?\d+", "int64": r"-?\d+", "uint32": r"\d+",
                    "uint64": r"\d+"}
        pattern = schema.get("pattern") or patterns.get(schema.get("format", schema["type"]))
        assert text in schema.get("enum", [text]), f"{where} cannot be {text}"
        assert not pattern or re.fullmatch(pattern, text), f"{where} cannot be {text}"

    def check_mask(self, mask, schema, where):
        schema = self.resolve(schema)
        if schema["type"] == "array":
            schema = self.resolve(schema["items"])
        for key, rest in mask.items():
            self.check_mask(rest, self.member(schema, key, where), f"{where}/{key}")

    def check_request(self, name, request):
        method = self.method(name)
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", "/" + self.document["servicePath"] + method["path"])
        match = re.fullmatch(pattern, request.path)
        assert match and request.method == method["httpMethod"], f"{request.target} is not {name}"
        parameters = {**self.document["parameters"], **method["parameters"]}
        for key, text in {**request.query, **match.groupdict()}.items():
            assert key in parameters, f"{name} has no parameter {key}"
            self.check_text(text, parameters[key], key)
        self.check_mask(parse_mask(request.query.get("fields", "")), method["response"], "fields")
        if "request" in method:
            self.check(request.json, method["request"], name)
        else:
            assert not request.body, f"{name} takes no body"

    def check_reply(self, name, body):
        self.check(body, self.method(name)["response"], f"the reply to {name}")
