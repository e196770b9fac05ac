"""Damages good samples. Every choice comes from the `chance` that is passed in, so a seed repeats it."""

import ast
import copy
import json
from pathlib import Path

ODD_TEXTS = [
    *("", " ", "\0", "\ud800", "\udcff", "\ufeff", "\u2028", "\x85", "\r", "\n", "\t", "\x1b[31m", "é", "😀"),
    *("²", "٣", "\u017f", "İ", "%s", "{0}", "\\", '"', "'", "..", "../x", "-", "*", "~", "x" * 300),
    *("-1", "0", "1.5", "1e999", "nan", "4294967296", "9" * 20, "9" * 5000, "0001-01-01T00:00+01:00"),
]
ODD_VALUES = [
    None,
    True,
    False,
    -1,
    0,
    1,
    429,
    0.5,
    2**31,
    10**12,
    10**40,
    float("nan"),
    float("inf"),
    [],
    {},
]
ODD_BYTES = [
    *(text.encode(errors="surrogatepass") for text in ODD_TEXTS),
    *(b"\xff", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\r\n", b"\r\n\r\n", b"\n\n"),
    *(b"\\x", b"\\u12", b"\\ud800", b"\\U99999999", b"\\N{", b"\\777", b"%", b"%0a", b"%00", b"%ff"),
    *(bytes([symbol]) for symbol in b"[]{}:,;=&#@!|<>?/+"),
]
_LONGEST_REPEAT = 200_000


class Nested:
    """Lists within lists, deeper than a mutation could copy. `as_json` spells them out."""

    def __init__(self, depth):
        self.depth = depth


def as_json(value, **options):
    """The value as JSON, in bytes."""
    depths = set()

    def mark(nested):
        depths.add(nested.depth)
        return f"<{nested.depth} deep>"

    text = json.dumps(value, default=mark, **options)
    for depth in depths:
        text = text.replace(f'"<{depth} deep>"', "[" * depth + "]" * depth)
    return text.encode()


def words_in(*modules):
    """The short strings in these modules' source, which are the keys and values that they look for."""
    nodes = (node for module in modules for node in ast.walk(ast.parse(Path(module.__file__).read_text())))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return sorted(text for text in texts if 0 < len(text) < 40 and " " not in text)


def damaged_tree(chance, sample, words):
    """A copy of a tree of dicts and lists, with a few values or keys replaced, added, repeated or removed."""
    top = [copy.deepcopy(sample)]
    for _ in range(chance.choice([1, 1, 2, 3, 6])):
        places = list(_places(top))
        parent, key = chance.choice(places)
        value, move = parent[key], chance.randrange(8)
        if move == 0 and parent is not top:
            del parent[key]
        elif move == 1 and isinstance(parent, dict):
            parent[_text(chance, key, words)] = parent.pop(key)
        elif move == 1 and parent is not top:
            parent.insert(chance.randint(0, len(parent)), copy.deepcopy(value))
        elif move in (2, 3) and isinstance(value, dict):
            value[chance.choice(words)] = _value(chance, words, places)
        elif move < 6 and isinstance(value, str):
            parent[key] = _text(chance, value, words)
        else:
            parent[key] = _value(chance, words, places)
    return top[0]


def damaged_bytes(chance, sample, words=()):
    """The bytes with a few stretches changed, removed, moved, or repeated until slow code shows."""
    data = bytearray(sample)
    for _ in range(chance.choice([1, 1, 2, 3, 6])):
        start = chance.randint(0, len(data))
        end = start + chance.choice([0, 1, 1, 2, 4, 16])
        word = chance.choice(words if words and chance.randrange(2) else ODD_BYTES)
        match chance.randrange(8):
            case 0:
                del data[start : end if chance.randrange(4) else None]
            case 1:
                data[start : start + 1] = [chance.randrange(256)]
            case 2:
                data[start : start + len(word)] = word
            case 3:
                lines = data.split(b"\n")
                line = lines.pop(chance.randrange(len(lines)))
                for _ in range(chance.randrange(3)):
                    lines.insert(chance.randint(0, len(lines)), line)
                data = bytearray(b"\n".join(lines))
            case 4:
                data[start:start] = _repeated(chance, data[start:end] or word)
            case _:
                data[start:end] = word
    return bytes(data)


def _places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _places(tree[key])


def _text(chance, text, words):
    odd, cut = chance.choice(ODD_TEXTS), chance.randint(0, len(text))
    match chance.randrange(6):
        case 0:
            return odd
        case 1:
            return text[:cut] + _repeated(chance, text[cut : cut + 3] or odd) + text[cut:]
        case 2 | 3:
            return text[:cut] + odd + text[cut:]
    return chance.choice(words)


def _value(chance, words, places):
    match chance.randrange(12):
        case 0:  # Python's own limit is 1,000 frames, so some of these can be read but not written again.
            return Nested(chance.choice([30, 5000, chance.randint(900, 1000)]))
        case 1:
            return [_value(chance, words, places)]
        case 2:
            return {_text(chance, "", words): _value(chance, words, places)}
        case 3 | 4:
            parent, key = chance.choice(places[1:] or places)
            return copy.deepcopy(parent[key])
        case 5 | 6 | 7:
            return _text(chance, "", words)
    return copy.copy(chance.choice(ODD_VALUES))


def _repeated(chance, piece):
    times = _LONGEST_REPEAT if chance.randrange(100) == 99 else chance.choice([2, 3, 30, 300])
    return piece * min(times, _LONGEST_REPEAT // max(len(piece), 1))
