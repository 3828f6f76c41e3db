"""Handles the messages and comments that Helm prints around the YAML."""

import re

_MESSAGE = re.compile(
    r"^(?:WARNING: |Warning: |Pulled: |Digest: sha256:|level=(?:WARN|INFO|DEBUG) |\w+\.go:\d+: |[IW]\d{4} \d\d:\d\d:"
    r"|Hang tight while |Getting updates for |\.\.\.(?:Successfully got|Unable to get) an update |Update Complete\. "
    r"|Saving \d+ charts|(?:Downloading|Already downloaded) \S+ from repo |Deleting outdated charts"
    r"|Dependency \S+ did not declare a repository"
    r"|(?:HOOKS|MANIFEST):\r?$|```)[^\r\n]*",
    re.MULTILINE,
)
_RELEASE = re.compile(r"^NAME: [^\n]*\nLAST DEPLOYED: ", re.MULTILINE)
_NOTES = re.compile(r"^NOTES:\r?$", re.MULTILINE)
_SEPARATOR = re.compile(r"^---", re.MULTILINE)
_NEXT_MANIFEST = re.compile(r"^---\r?\n# Source: ", re.MULTILINE)
_TEMPLATE = re.compile(r"^# Source: ([^\s/]+/(?:\S+/)?(?:templates|crds)/[^\r\n]+)", re.MULTILINE)


def without_helm_messages(text: str) -> str:
    """Blanks warnings, downloads, the header of `--dry-run` and NOTES. Every other character keeps its offset."""
    kept, done = [], 0
    if release := _RELEASE.search(text, 0, _start(_SEPARATOR, text, 0)):
        done = _start(_SEPARATOR, text, release.end())
        kept.append(_blank(text[:done]))
    while notes := _NOTES.search(text, done):
        end = _start(_NEXT_MANIFEST, text, notes.end())
        kept += text[done : notes.start()], _blank(text[notes.start() : end])
        done = end
    return _MESSAGE.sub(lambda message: _blank(message[0]), "".join([*kept, text[done:]]))


def template_of(document: str) -> str | None:
    """The template that the document's `# Source:` comment names, such as `web/templates/deployment.yaml`."""
    comment = _TEMPLATE.search(document, 0, 2000)
    return comment[1].strip() if comment else None


def _start(pattern: re.Pattern[str], text: str, offset: int) -> int:
    found = pattern.search(text, offset)
    return found.start() if found else len(text)


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)
