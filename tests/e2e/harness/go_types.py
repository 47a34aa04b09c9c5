"""What becomes of a manifest that a Go program reads into its types and writes out again."""

import math
import re
from fractions import Fraction

DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
QUANTITY = re.compile(r"([+-]?[\d.]+)(?:[eE]([+-]?\d+)|(\w*))")

QUANTITY_MAPS = {"requests", "limits", "overhead", "minResources"}
QUANTITIES = {"sizeLimit", "divisor"}
TEXT_MAPS = {"labels", "annotations", "nodeSelector", "matchLabels", "rayStartParams"}
# These are no pointers, so Go cannot tell false or 0 from an absent member.
PLAIN = {
    "hostNetwork", "hostPID", "hostIPC", "hostPort", "stdin", "stdinOnce", "tty", "readOnly",
    "initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold",
    "failureThreshold", "shutdownAfterJobFinishes", "maxRestarts",
}  # fmt: skip
# These are pointers, so an empty one is kept.
POINTERS = {"storageClassName", "runtimeClassName"}


def quantity(written):
    """The one spelling that Kubernetes gives a quantity: 0.5 is "500m", and "2048Mi" is "2Gi"."""
    digits, exponent, suffix = QUANTITY.fullmatch(str(written).strip()).groups()
    value = Fraction(digits)
    if suffix and suffix in BINARY:
        value *= 1024 ** BINARY.index(suffix)
        if value.denominator == 1 and abs(value) >= 1024:
            power = max(power for power in range(len(BINARY)) if value % 1024**power == 0)
            return f"{value // 1024**power}{BINARY[power]}"
    else:
        value *= Fraction(10) ** (int(exponent) if exponent else DECIMAL[suffix])
    number, power = math.ceil(value * 10**9), -9
    if number == 0:
        return "0"
    while number % 1000 == 0 and power < 18:
        number, power = number // 1000, power + 3
    if exponent:
        return f"{number}e{power}" if power else str(number)
    return f"{number}{next(name for name, scale in DECIMAL.items() if scale == power)}"


def is_omitted(name, value, plain):
    if name in plain or name in QUANTITY_MAPS | TEXT_MAPS:
        return not value
    return value is None or (value in ("", []) and name not in POINTERS)


def round_trip(value, *, omit=True, plain=(), name=None):
    """A copy with quantities respelt, empty structs added and, with `omit`, zero values dropped.

    `plain` names further members that are no pointers in the kind's own types.
    """
    options = {"omit": omit, "plain": plain}
    if isinstance(value, list):
        return [round_trip(item, name=name, **options) for item in value]
    if not isinstance(value, dict):
        return quantity(value) if name in QUANTITIES else value
    if name in QUANTITY_MAPS:
        return {resource: quantity(amount) for resource, amount in value.items()}
    if name in TEXT_MAPS or name == "managedFields":
        return dict(value)
    result = {
        member: round_trip(content, name=member, **options)
        for member, content in value.items()
        if not (omit and is_omitted(member, content, PLAIN | set(plain)))
    }
    if name in ("containers", "initContainers"):
        result.setdefault("resources", {})
    elif name in ("template", "submitterPodTemplate", "volumeClaimTemplate"):
        result.setdefault("metadata", {})
    elif name == "resourceFieldRef":
        result.setdefault("divisor", "0")
    return result
