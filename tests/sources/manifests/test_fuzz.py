"""Whatever is read, the answer is objects or an InputError."""

import json
import random
from contextlib import suppress
from decimal import ROUND_UP, Decimal, localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podplan._errors import InputError
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import canonical, milli
from podplan._kube.objects.selectors import matches, satisfies
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.large_lists import LARGE_BYTES
from tests.sources.manifests.mutations import SPECIMENS, specimens
from tests.support.files import read_text

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

SCRAPS = [
    *":-[]{},&*!|>'\"#?%\t\n\r\0\u00a0\ufeff\u2028\u0085😀",
    *(
        "\n---\n",
        "\n...\n",
        "&a ",
        "*a",
        "<<: ",
        "!!int ",
        "!!binary ",
        "{{",
        "null",
        "1e99",
        "\nitems:\n- ",
        "\\ud800",
    ),
    *("\nNOTES:\n", "\nkind: List\n", "? ", "9" * 5000, "\n# Source: a/templates/b\n"),
]
VALUES = [None, True, 0, -1, 10**30, 1.5, float("nan"), "", "x", "\ud800", "{{", [], [None], [[]], {}, {"a": None}]


def read_and_use(text):
    with suppress(InputError, Refused):
        inventory = read_text(text)
        admission = Admission(inventory.objects, KubeVersion.default(), assume_missing=True)
        for obj in inventory.objects:
            source = inventory.source(obj)
            line, excerpt = source.excerpt(("metadata", "name"))
            assert line >= 1 and excerpt and source.template_digest
            if isinstance(obj, Pod):
                admission.admit(obj)
        return bool(inventory.objects or inventory.others)
    return False


def damaged_text(dice, documents):
    text = dice.choice(documents)
    for _ in range(dice.choice([1, 1, 2, 5])):
        at = dice.randrange(len(text) + 1)
        text = text[:at] + dice.choice(SCRAPS) + text[at + dice.choice([0, 0, 1, 20]) :]
    return text


def damaged_value(dice, value):
    if not value or not isinstance(value, dict | list) or dice.random() < 0.15:
        return dice.choice(VALUES)
    changed, key = value.copy(), dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = damaged_value(dice, value[key])
    return changed


@pytest.mark.parametrize("seed", range(2))
def test_damaged_text(seed):
    dice, documents = random.Random(seed), SPECIMENS.read_text().split("---\n")
    documents += [json.dumps(obj) for obj in specimens()[2:6]]
    documents += ["apiVersion: v1\nkind: List\nitems:\n- " + one.replace("\n", "\n  ") for one in documents[2:6]]
    assert {read_and_use(damaged_text(dice, documents)) for _ in range(1000)} == {True, False}


@pytest.mark.parametrize(("padding", "count"), [(0, 1000), (LARGE_BYTES, 150)])
def test_damaged_values(padding, count):
    dice, objects = random.Random(padding), specimens()
    objects += [obj | {"metadata": obj["metadata"] | {"uid": "stored"}} for obj in objects]
    lists = (
        {"apiVersion": "v1", "kind": "List", "items": [damaged_value(dice, dice.choice(objects))]} for _ in range(count)
    )
    assert {read_and_use(json.dumps(one) + " " * padding) for one in lists} == {True, False}


@seeded
@given(st.text("0123456789.+-eEinumkKMGTP ", max_size=12) | st.text(max_size=5))
def test_a_quantity_is_refused_or_survives_being_respelled(text):
    try:
        thousandths = milli(text)
    except ValueError as error:
        assert "is not a quantity" in str(error)
    else:
        assert milli(canonical(text)) == thousandths


@seeded
@given(st.decimals(-1000, 1000, places=4), st.sampled_from([("", 1), ("m", "0.001"), ("Gi", 2**30), ("e3", 1000)]))
def test_a_quantity_has_its_decimal_value(number, unit):
    with localcontext(prec=50):
        assert milli(f"{number:f}{unit[0]}") == (number * Decimal(unit[1]) * 1000).to_integral(ROUND_UP)


words = st.text("ab19-", max_size=2)


@seeded
@given(words, st.lists(words, max_size=3).map(tuple), st.dictionaries(words, words))
def test_each_operator_is_the_opposite_of_its_pair(key, values, labels):
    def holds(operator):
        return satisfies(Requirement(key=key, operator=operator, values=values), labels)

    assert holds("In") != holds("NotIn")
    assert holds("Exists") != holds("DoesNotExist")
    assert not (holds("Gt") and holds("Lt"))
    assert holds("In") == any(matches(LabelSelector(match_labels={key: value}), labels) for value in values)
