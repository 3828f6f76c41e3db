"""Validates names, labels and label selectors. Spelling is checked only in objects that are not yet stored."""

import re
from collections.abc import Mapping

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.selectors import LABEL_WORD, LONGEST_LABEL

_DNS_PART = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_LABEL = re.compile(_DNS_PART)
_SUBDOMAIN = re.compile(rf"{_DNS_PART}(?:\.{_DNS_PART})*")
_ENDS = "and must start and end with an alphanumeric character"
_WORD_RULE = f"consist of alphanumeric characters, '-', '_' or '.', {_ENDS}"
_SUBDOMAIN_RULE = (
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', {_ENDS}"
)
_DNS_LABEL_RULE = f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', {_ENDS}"


def _objection(text: str, pattern: re.Pattern[str], longest: int, rule: str) -> str | None:
    if len(text) > longest:
        return f"must be no more than {longest} characters"
    return None if pattern.fullmatch(text) else rule


def _check(field: Field, text: str, objection: str | None) -> None:
    if objection and field.is_new:
        field.invalid(text, objection)


def is_subdomain(name: str) -> bool:
    return _objection(name, _SUBDOMAIN, 253, _SUBDOMAIN_RULE) is None


def is_dns_label(name: str) -> bool:
    return _objection(name, _DNS_LABEL, 63, _DNS_LABEL_RULE) is None


def check_subdomain(field: Field, name: str) -> None:
    _check(field, name, _objection(name, _SUBDOMAIN, 253, _SUBDOMAIN_RULE))


def check_dns_label(field: Field, name: str) -> None:
    _check(field, name, _objection(name, _DNS_LABEL, 63, _DNS_LABEL_RULE))


def label_key_fault(key: str) -> str | None:
    prefix, slash, name = key.rpartition("/")
    if "/" in prefix:
        return f"a qualified name must {_WORD_RULE}, with an optional DNS subdomain prefix and '/'"
    if slash and (objection := _objection(prefix, _SUBDOMAIN, 253, _SUBDOMAIN_RULE)):
        return f"prefix part {objection}"
    objection = _objection(name, LABEL_WORD, LONGEST_LABEL, f"must {_WORD_RULE}" if name else "must be non-empty")
    return objection and f"name part {objection}"


def label_value_fault(value: str) -> str | None:
    return (
        _objection(value, LABEL_WORD, LONGEST_LABEL, f"a valid label must be an empty string or {_WORD_RULE}")
        if value
        else None
    )


def check_label_key(field: Field, key: str) -> None:
    _check(field, key, label_key_fault(key))


def check_label_value(field: Field, value: str) -> None:
    _check(field, value, label_value_fault(value))


def check_labels(field: Field, labels: Mapping[str, str]) -> None:
    for key, value in labels.items() if field.is_new else ():
        entry = (field / key).called(field)
        check_label_key(entry, key)
        check_label_value(entry, value)


def check_selector(field: Field, selector: LabelSelector | None) -> None:
    if selector is not None:
        check_labels(field / "matchLabels", selector.match_labels)
        for place, requirement in (field / "matchExpressions").each(selector.match_expressions):
            check_requirement(place, requirement)


def check_requirement(
    field: Field, requirement: Requirement, *, numeric: bool = False, any_value: bool = False
) -> None:
    """Checks one expression. `numeric` allows `Gt` and `Lt`, and `any_value` values that no label could have."""
    operator, values = requirement.operator, requirement.values
    if operator in ("In", "NotIn"):
        if not values:
            (field / "values").required("must be specified when `operator` is 'In' or 'NotIn'")
    elif operator in ("Exists", "DoesNotExist"):
        if values:
            (field / "values").forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
    elif not numeric or operator not in ("Gt", "Lt"):
        (field / "operator").invalid(operator, "not a valid selector operator")
    elif len(values) != 1:
        (field / "values").required("must be specified single value when `operator` is 'Lt' or 'Gt'")
    check_label_key(field / "key", requirement.key)
    for place, value in (field / "values").each(() if any_value else values):
        check_label_value(place, value)
