"""What one side promises the other, as a bare JSON Schema, and when a promise is broken."""

FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
FORMS = ("pattern", "format", "multipleOf", "uniqueItems")  # may be lifted, but not changed
# The rest are not JSON Schema's. They describe commands and Python signatures.
FIXED = ("default", "arity", "position", "call")
GROWING = ("enum", "aliases", "accepts")


def record(fields, required=(), **facts):
    shape = {"type": "object", "properties": fields, "required": sorted(required), **facts}
    return {key: value for key, value in shape.items() if value not in ([], {})}


def bare(schema, definitions=None, defaults=True):
    """A schema without its wording, and with each reference replaced by what it names."""
    definitions = schema.get("$defs", definitions)

    def inner(part):
        return bare(part, definitions, defaults)

    if name := schema.get("$ref", "").rpartition("/")[2]:
        schema = definitions[name] | schema
    kept = ("type", "enum", *FLOORS, *CEILINGS, *FORMS)
    shape = {key: schema[key] for key in kept if key in schema}
    if "const" in schema:
        shape["enum"] = [schema["const"]]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        shape["anyOf"] = [inner(option) for option in options]
    if "properties" in schema:  # its default is only the sum of theirs
        fields = {name: inner(field) for name, field in schema["properties"].items()}
        return record(fields, schema.get("required", ()))
    if defaults and "default" in schema:
        shape["default"] = schema["default"]
    if "items" in schema:
        shape["items"] = inner(schema["items"])
    if "prefixItems" in schema:
        shape["properties"] = {str(n): inner(item) for n, item in enumerate(schema["prefixItems"])}
    if isinstance(values := schema.get("additionalProperties"), dict):
        shape["values"] = inner(values)
    if keys := schema.get("propertyNames"):
        shape["keys"] = inner(keys)
    for pattern, values in schema.get("patternProperties", {}).items():
        shape |= {"keys": {"pattern": pattern}, "values": inner(values)}
    return shape


def breaks(old, new, where, given):
    """What a user of `old` would trip over. `given` is whether they supply it, or else read it."""
    for key in FIXED:
        if key in old and (key not in new or old[key] != new[key]):
            yield f"{where}: its {key} was {old[key]!r}, and is {new.get(key, 'unset')!r}"
    before, after = _options(old), _options(new)
    for option in before:
        fits = [each for each in after if _is_within(option, each)]
        found = [list(_breaks_of_option(option, each, where, given)) for each in fits]
        yield from min(found, key=len, default=[f"{where}: is no longer {_type(option)}"])
    for option in () if given else after:
        if not any(_is_within(option, each) for each in before):
            yield f"{where}: may now be {_type(option)}"


def _options(shape):
    return [each for option in shape.get("anyOf", ()) for each in _options(option)] or [shape]


def _type(shape):
    return shape.get("type", "anything")


def _is_within(narrow, wide):
    types = _type(narrow), _type(wide)
    return types[1] in (types[0], "anything") or types == ("integer", "number")


def _breaks_of_option(old, new, where, given):
    for key in GROWING:
        if key in new and (lost := [each for each in old.get(key, ()) if each not in new[key]]):
            yield f"{where}: its {key} lost {lost}"
    for key in ("items", "keys", "values"):
        if key in old or (given and key in new):
            yield from breaks(old.get(key, {}), new.get(key, {}), f"{where}[{key}]", given)
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", ()):
            yield from breaks(field, new["properties"][name], f"{where} {name}", given)
        else:
            yield f"{where} {name}: is gone"
    was, now = (set(shape.get("required", ())) for shape in (old, new))
    if given:
        yield from (f"{where} {name}: is newly required" for name in sorted(now - was))
        yield from (f"{where}: is narrowed by {rule}" for rule in _new_rules(old, new))
    else:
        optional = (was - now) & new.get("properties", {}).keys()
        yield from (f"{where} {name}: may now be missing" for name in sorted(optional))


def _new_rules(old, new):
    for key, value in new.items():
        if key not in old:
            narrowed = key in (*FLOORS, *CEILINGS, *FORMS, *GROWING)
        else:
            narrowed = (
                (key in FLOORS and value > old[key])
                or (key in CEILINGS and value < old[key])
                or (key in FORMS and value != old[key])
            )
        if narrowed:
            yield f"{key} {value}"
    for pair in new.get("exclusive", ()):
        if pair not in old.get("exclusive", ()) and set(pair) <= old.get("properties", {}).keys():
            yield f"exclusive {pair}"
    sufficed = [*old.get("one_of", ()), *([name] for name in old.get("required", ()))]
    for group in new.get("one_of", ()):
        if not any(set(each) <= set(group) for each in sufficed):
            yield f"one_of {group}"
