"""Values between Python and R. Numbers cross as doubles, and always as copies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from rpy2 import rinterface as r

from pyquantbio.bridge.calls import Cast

# From this length, text crosses faster as one block of NUL-ended UTF-8 than string by string.
_PACKED = 200


def to_r(value: Any) -> r.Sexp:
    """None, a truth value, text, numbers, a mapping of those, or an R object as it is."""
    if isinstance(value, r.Sexp):
        return value
    if value is None:
        return r.NULL
    if isinstance(value, bool | np.bool_):
        return r.BoolSexpVector([bool(value)])
    if isinstance(value, Cast):
        cast = r.baseenv["vector"](value.type, float(len(value.numbers)))
        if len(cast):
            within = np.asarray(cast.memoryview())
            np.multiply(value.numbers, value.factor, out=within, dtype=within.dtype, casting="unsafe")
        return cast
    if isinstance(value, Mapping):
        items = r.ListSexpVector([to_r(item) for item in value.values()])
        items.names = r.StrSexpVector(list(value))
        return items
    array = np.asarray(value)
    flat = array.ravel(order="F")
    if array.dtype.kind in "OUT":
        vector = _text_to_r(flat.tolist())
    else:
        vector = r.FloatSexpVector.from_memoryview(flat.astype(float, copy=False).data)
    if array.ndim > 1:
        vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return vector


def from_r(value: Any) -> Any:
    """Numbers as a float array, text as a list, a list as a dict or list, and anything else as it is."""
    if value.typeof == r.RTYPES.NILSXP:
        return None
    attributes = set(value.list_attrs())
    if "class" in attributes:
        return value
    if value.typeof == r.RTYPES.VECSXP:
        items = [from_r(item) for item in value]
        return dict(zip(value.do_slot("names"), items, strict=True)) if "names" in attributes else items
    if value.typeof == r.RTYPES.STRSXP:
        return _text_from_r(value)
    if value.typeof in (r.RTYPES.INTSXP, r.RTYPES.LGLSXP):
        # Their NA would arrive as -2147483648.
        value = r.baseenv["storage.mode<-"](value, "double")
    if value.typeof != r.RTYPES.REALSXP:
        return value
    array = np.array(value, dtype=float) if len(value) else np.empty(0)
    array[np.isnan(array)] = np.nan  # R's NA is a signalling NaN
    return array.reshape(tuple(value.do_slot("dim")), order="F") if "dim" in attributes else array


def _text_to_r(texts: list[Any]) -> r.Sexp:
    if len(texts) < _PACKED:
        return r.StrSexpVector([text if isinstance(text, str) else r.NA_Character for text in texts])
    base = r.baseenv
    packed = "".join([text.partition("\0")[0] + "\0" if isinstance(text, str) else "\0" for text in texts])
    raw = r.ByteSexpVector.from_memoryview(memoryview(packed.encode(errors="backslashreplace")))
    vector = base["Encoding<-"](base["readBin"](raw, "character", len(texts)), "UTF-8")
    missing = [place for place, text in enumerate(texts, 1) if not isinstance(text, str)]
    return base["is.na<-"](vector, to_r(missing)) if missing else vector


def _text_from_r(vector: Any) -> list[str | None]:
    if len(vector) < _PACKED:
        return [text if isinstance(text, str) else None for text in vector]
    base = r.baseenv
    raw = base["writeBin"](base["enc2utf8"](base["as.character"](vector)), base["raw"](), useBytes=True)
    texts: list[str | None] = [*np.array(raw).tobytes().decode(errors="backslashreplace").split("\0")[:-1]]
    for place in np.flatnonzero(from_r(base["is.na"](base["as.character"](vector)))):
        texts[place] = None
    return texts
