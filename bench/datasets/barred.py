"""Columns that naming does not read, since they carry the label, the future or an identity."""

import re

from bench.datasets.tables.sheets import key
from protocols.errors import InputError

LABEL = "it is the diagnosis, or a part of it"
FUTURE = "it tells what happened later"
IDENTITY = "it is an id, a date or a time"
GROUP = "it groups patients, as split_by does"

# Patterns of normalised names, for any cohort and for each known one.
_ANY = {
    LABEL: r"dx(bl|change|curren)?|.*diagnos.*|naccudsd",
    FUTURE: r"dem|agedem|naccdays",
    IDENTITY: r"id|rid|ptid|(participant|session|subject)id|viscode2?|(exam|vis|scan)date(bl)?"
    r"|simulated",
}
_KNOWN = {
    "adni": {
        LABEL: r"dx.*|bcpredx",
        FUTURE: r"aehd(eath|thdt)|saedeath",
        IDENTITY: r"m|(month|years)(bl)?|.*uid(bl)?|(image|scan|guspec)id|.*date2?|updatestamp"
        r"|adnirid|alternativeid\d",
        GROUP: r"site(id)?|origprot|colprot|phase|originalstudy",
    },
    "oasis2": {FUTURE: r"group", IDENTITY: r"mriid|visit"},
    "nacc": {
        LABEL: r"normcog|demented|impnomci|mci.*|nacc(tmci|mci[laev]|alz[dp]|etpr)|(prob|poss)ad",
        # Among them the autopsy: NP..., but for the NPI-Q and the neuropsychological battery.
        FUTURE: r"np(?!iq|sy).*|nacc(avst|nvst|died|[ym]od|dage|int|autp|actv|novs|nurp|idem|mcii"
        r"|norm|(nr|ds)(yr|mo|dy)|braa|neur|diff|amy|lewy|brnn|vasc|avas|arte|inf|micr|hem)",
        IDENTITY: r"visit(yr|mo|day)|naccvnum",
        GROUP: r"naccadc",
    },
}


def refuse_barred(column: str, kind: str) -> None:
    for reason, pattern in (*_ANY.items(), *_KNOWN.get(kind, {}).items()):
        if re.fullmatch(pattern, key(column)):
            raise barred(column, reason)


def barred(column: str, reason: str) -> InputError:
    return InputError(f"{column} cannot be an input: {reason}. Leave it out.")
