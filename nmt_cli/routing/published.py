"""The published models that `-m auto` chooses from."""

from collections.abc import Iterator
from typing import NamedTuple

from nmt_cli.routing.network import Reach
from nmt_cli.text.languages import Languages, base_code, is_code

_M2M_100 = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu "
    "ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms "
    "my ne nl no nso oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur "
    "uz vi wo xh yi yo zh zu"
)
# MADLAD-400 has 450 languages, but its download is so large that auto takes it only for these.
_MADLAD = _M2M_100 + " as bo co dv eo eu fo ku ky la mi mt ny om qu rw sa sm sn st te tg tk tt ug"


class Published(NamedTuple):
    hub_id: str  # {source} and {target} stand for the two codes.
    sources: str = ""  # Spaces separate the codes. With none, any language may have a model.
    targets: str = ""

    def suits(self, wanted: Languages) -> bool:
        sides = zip(wanted, (self.sources, self.targets), strict=True)
        return all(code in codes.split() if codes else is_code(code) for code, codes in sides)


TABLE = (  # The best comes first.
    Published("Helsinki-NLP/opus-mt-tc-big-{source}-{target}"),
    Published("Helsinki-NLP/opus-mt-{source}-{target}"),
    Published("google-t5/t5-base", "en", "de fr ro"),
    Published("google-t5/t5-small", "en", "de fr ro"),
    Published("facebook/m2m100_418M", _M2M_100, _M2M_100),
    Published("google/madlad400-3b-mt", _MADLAD, _MADLAD),
)
# OPUS-MT's issue trackers have open reports that the hub's copies of these write nonsense.
_BROKEN = {f"Helsinki-NLP/opus-mt-tc-big-{pair}" for pair in ("en-ko", "he-en", "tr-en", "zh-ja")}

_LISTED = tuple(sorted(_MADLAD.split()))
REACH = Reach(_LISTED, _LISTED)


def candidates(wanted: Languages) -> Iterator[str]:
    """Yield the hub ids of the models that may have a direction, in order of merit."""
    codes = Languages(*("no" if code == "nb" else code for code in map(base_code, wanted)))
    for row in TABLE:
        hub_id = row.hub_id.format(**codes._asdict())
        if codes.source != codes.target and row.suits(codes) and hub_id not in _BROKEN:
            yield hub_id
