"""Writes objects in the many ways that people do, chosen at random."""

import codecs
import json

COMMENTS = ["# why", "# - not: an item", "#über ☃ 😀", "# # # a, b]"]
ENCODINGS = [(b"", "utf-8"), (b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]


class Layout:
    def __init__(self, rng):
        self.rng = rng
        self.step, self.list_step = rng.choice([(2, 0), (2, 2), (4, 4), (3, 1)])
        self.line_end = rng.choice(["\n", "\n", "\r\n"])
        self.mark, self.encoding = rng.choice(ENCODINGS)

    def file(self, objects):
        rng = self.rng
        if rng.random() < 0.3:
            objects = [{"apiVersion": "v1", "kind": "List", "items": objects}]
        if rng.random() < 0.2:
            text = "\n".join(json.dumps(obj, indent=rng.choice([2, 4, "\t", None])) for obj in objects)
        else:
            text = f"\n---{self._comment()}\n".join("\n".join(self._block(obj)) for obj in objects)
        return self.mark + (text + rng.choice(["\n", "\n", ""])).replace("\n", self.line_end).encode(self.encoding)

    def _block(self, value):
        lines = []
        for key, item in value.items() if isinstance(value, dict) else ((None, item) for item in value):
            if lines and self.rng.random() < 0.1:
                lines.append(self.rng.choice(["", *COMMENTS]))
            lead = "-" if key is None else f"{self._inline(key)}:"
            if not (isinstance(item, dict | list) and item) or self.rng.random() < 0.08:
                lines.append(f"{lead} {self._inline(item)}{self._comment()}")
            elif self.rng.random() < 0.05:
                first, *rest = self._flow_on_lines(item)
                lines += [f"{lead} {first}", *(f"  {line}" for line in rest)]
            elif key is None and self.rng.random() < 0.9:
                first, *rest = self._block(item)
                lines += [f"- {first}", *(f"  {line}" for line in rest)]
            else:
                indent = " " * (self.list_step if isinstance(item, list) and key else self.step)
                lines += [lead + self._comment(), *(indent + line for line in self._block(item))]
        return lines

    def _flow_on_lines(self, value):
        entries = self._entries(value)
        commas = [*"," * (len(entries) - 1), self.rng.choice(["", ","])]
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        return [
            opening,
            *(f"  {entry}{comma}{self._comment()}" for entry, comma in zip(entries, commas, strict=True)),
            closing,
        ]

    def _entries(self, value):
        if isinstance(value, dict):
            return [f"{self._inline(key)}: {self._inline(item)}" for key, item in value.items()]
        return [self._inline(item) for item in value]

    def _inline(self, value):
        if isinstance(value, dict | list):
            return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(self._entries(value))
        if not isinstance(value, str):
            return json.dumps(value)
        may_be_bare = value.isalpha() and value.lower() not in ("true", "no")
        quote = self.rng.choice(["", "", "", "'", '"'] if may_be_bare else ["'", '"'])
        return f"{quote}{value}{quote}"

    def _comment(self):
        return f"  {self.rng.choice(COMMENTS)}" if self.rng.random() < 0.15 else ""
