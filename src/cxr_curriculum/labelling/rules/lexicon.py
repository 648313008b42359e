"""The rule labeller's vocabulary: the part that each word or fixed phrase plays in a sentence.

In a phrase, each word is a regular expression in which `*` is any letters and `_` a space. `?word` is optional and `~`
is up to two words. What stands after `>` must follow, and what stands after `!>` must not. The longest phrase wins,
and of equals the first listed.
"""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from cxr_curriculum.data.observations import POSITIVE, UNCERTAIN


class Role(IntEnum):
    FINDING = auto()
    PART = auto()  # heart: named in most reports, and abnormal only by its QUALITY
    QUALITY = auto()  # enlarged
    SITE = auto()  # pericardial: may own a finding
    NOUN = auto()
    WORD = auto()  # not in the vocabulary
    CUE = auto()  # no, possible: governs what follows
    VERDICT = auto()  # is not seen, cannot be excluded: governs its subject
    NOT = auto()  # governs its own predicate only
    CHANGE = auto()  # takes a denial on itself: no change in the effusion
    GONE = auto()  # denies, unless it is itself denied or partial
    PARTLY = auto()
    EXPLAINS = auto()  # consistent with
    DEGREE = auto()  # mild, stable: said only of what is there
    DETAIL = auto()  # large, new: mostly said of what is there
    SIDE = auto()
    PAST = auto()
    THE = auto()
    VERB = auto()
    SEEN = auto()
    SHOWS = auto()
    OF = auto()  # leads to an owner
    NEAR = auto()  # leads to a landmark
    FILLER = auto()
    # Links between phrases, weakest first.
    COMMA = auto()
    AND = auto()
    OR = auto()
    VERSUS = auto()
    THAT = auto()
    WITH = auto()
    BUT = auto()
    COLON = auto()


class Status(Enum):
    AFFIRMED = auto()
    DENIED = auto()
    DOUBTED = auto()
    ALTERNATIVE = auto()  # something is there, and this is one name for it
    ASIDE = auto()  # history, advice or a heading: nothing is said of this image


class Finding(NamedTuple):
    observation: str
    value: int = POSITIVE  # when affirmed
    also: tuple[tuple[str, int], ...] = ()
    indirect: bool = False  # a sign: unless it is positive, it yields to a mention by name
    not_of: str = ""  # sites at which the word means something else
    only_of: str = ""


YEAR = "yyyy"  # stands for any year
OTHER = "Other"  # abnormalities that have no column but rule out No Finding
DEVICES, OPACITY, LESION = "Support Devices", "Lung Opacity", "Lung Lesion"
MEDIASTINUM, EFFUSION, PLEURAL = "Enlarged Cardiomediastinum", "Pleural Effusion", "Pleural Other"
MIDLINE, UNGRADED = (MEDIASTINUM, "Cardiomegaly"), (DEVICES, "Fracture")  # these have no side, and those no severity

_LINE_KINDS = (
    "central|venous|jugular|subclavian|femoral|[rl]?ij|picc?|cvp|cv|iv|arterial|dialysis|support|monitoring|hickman|"
    "umbilical|lumen|tunnell?ed|infusion|ng|indwelling|intravenous|neck|sided|right|left"
)
_LEAD_KINDS = "atrial|ventricular|e[ck]g|monitor*|telemetry|overlying|cardiac|epicardial|sinus|dual|single|rv|ra"
_PLACED = (
    "tips?|ends?|ending|terminat*|cours*|enters?|placed|placement|inserted|insertion|removed|removal|withdrawn|"
    "advanced|in_place|in_situ|position*|svc|cava|cavoatrial|atrium|ventricle|jugular|vein|tubes?|drains?|devices?"
)
_ELSEWHERE = "bone body"

_FINDINGS = {
    Finding("Cardiomegaly"): ("cardiomegaly|cardiomegally", "cardiac enlargement", "enlarged heart > :"),
    Finding(MEDIASTINUM): ("enlarged|widened *mediastinum > :", "mediastinal widening|enlargement > :"),
    Finding("Cardiomegaly", UNCERTAIN, indirect=True): ("ventricular|atrial|chamber enlargement",),
    Finding(MEDIASTINUM, indirect=True): ("mediastinal ?and_hilar mass|masses|*adenopathy|ha?ematoma",),
    Finding(OPACITY, not_of="body hardware"): (
        "opacit*|opacifi*|infiltrat*|haziness|shadowing|reticulation",
        "airspace|alveolar ?lung disease|process|changes?",
        "air space disease|process|changes?",
        "interstitial|reticular|reticulonodular ?lung|pulmonary pattern|changes?|abnormalit*|disease",
        "interstitial|reticular|reticulonodular ?lung markings? !> ?is|are|appear ?*ly normal|within|unremarkable",
        "ground glass",
    ),
    Finding(OPACITY, not_of=f"{_ELSEWHERE} hardware"): ("densit(?:y|ies)",),
    Finding(OPACITY, not_of=f"{_ELSEWHERE} pleura"): ("scar|scars|scarring|scarred|fibrosis|fibrotic",),
    Finding(OPACITY, also=((PLEURAL, POSITIVE),)): (
        "pleuroparenchymal scar*|fibrosis",
        "pleural|pleuro parenchymal scar*|fibrosis",
    ),
    Finding(OPACITY, also=((LESION, UNCERTAIN),), not_of="body hardware"): (
        "nodular|masslike ?like|appearing|airspace opacit*|opacifi*|densit*",
        "mass like opacit*|opacifi*|densit*",
    ),
    Finding(LESION, not_of=f"{_ELSEWHERE} calcium"): ("(?:micro)?nodules?|nodularity",),
    Finding(LESION, not_of=_ELSEWHERE): (
        "mass|masses|*carcinomas?|neoplasms?|tumou?rs?",
        "cavitary|cavitating|lung|pulmonary|spiculated|coin|nodular|mass lesions?",
        "lung|pulmonary cancer|metasta*|malignancy",
    ),
    Finding("Edema", not_of=_ELSEWHERE): (
        "o?edema|chf|ccf",
        "heart|cardiac|congestive|ventricular failure",
        "fluid|volume overload",
    ),
    Finding("Edema", indirect=True, not_of="body"): ("congestion|congested|congestive|cephali[sz]ation",),
    Finding("Consolidation", not_of="bone"): ("consolidat*",),
    Finding("Pneumonia"): ("(?:broncho)?pneumonias?|pneumonic|pna",),
    Finding("Pneumonia", not_of=_ELSEWHERE): ("infections?|infectious|infective",),
    Finding("Atelectasis", not_of=_ELSEWHERE): ("atelecta*|collapsed?",),
    Finding("Pneumothorax"): ("pneumothora*|ptx", "pleural air"),
    Finding("Pneumothorax", also=((EFFUSION, POSITIVE),)): ("(?:hydro|ha?emo)pneumothora*",),
    Finding(EFFUSION, not_of=_ELSEWHERE): ("effusions?|(?:hydro|ha?emo)thorax",),
    Finding(EFFUSION): ("pleural and|or|/ pericardial effusions?|fluid",),
    Finding(EFFUSION, only_of="pleura"): ("fluid",),
    Finding(PLEURAL, only_of="pleura"): ("thickening|thickened|plaques?",),
    Finding(PLEURAL): (
        "fibrothorax",
        "pleural other",
        "pleural scar*|fibrosis|calcifications?",
        "(?:bi)?apical ?pleural cap|caps|capping|thickening",
    ),
    Finding(PLEURAL, indirect=True): ("blunting|blunted",),
    Finding("Fracture", not_of="hardware device"): ("fracture[sd]?|fx",),
    Finding("Fracture", not_of="hardware device", only_of="bone"): ("broken",),
    Finding(DEVICES): (
        "*catheters?|cath|cannulas?|cannulae|picc|cvc|cvl|(?:medi|power|chemo)?ports?|portacath|permcath|hickman",
        "tubes?|tubing|ett|ngt|ogt|tracheostomy|drains?|pigtail|dobb?hoff|ng|trach|intubated|sheath",
        "pace(?:maker|r)s?|ppm|defibrillators?|a?icd|pacing|*stimulators?|generator|electrodes?",
        "devices?|stents?|endografts?|prosthes[ie]s|prosthetic|bioprosth*|[lr]vad|iabp|impella|ecmo",
        "tav[ri]|[am]vr|mitraclip|annuloplasty|occluder|hardware|arthroplasty",
        "swan ganz",
        "balloon|infusion pump",
        "loop recorder",
        "ivc|cava|caval filter",
        "valve ?has_been|was replaced|replacements?|prosthes[ie]s|ring",
        "appendage|mitral clip",
        "mechanical|artificial|metallic|replaced|replacement ~ valves?",
        "vp|ventriculo*|peritoneal|csf shunts?",
        "shunt > ~ tubing|over|catheter|cours*|cross*|travers*|overl*|project*",
        f"{_LINE_KINDS} lines?",
        f"{_LEAD_KINDS} leads?",
        f"lines?|leads? > ~ ~ {_PLACED}",
        "lines? > ?is|are ?seen|noted|present in|within|via|from the ~ jugular|subclavian|vein",
        "lines|leads > :",
        "tips? > ~ ~ ~ svc|vena|cavoatrial|caval|atrium|brachiocephalic",
    ),
    Finding(OTHER): (
        "nodules? with ?benign|central|dense calcification",
        "emphysem*|copd|hyper(?:inflat|expan)*|bulla*|bullous|bronchiectasis|granuloma*|calcifications?|calcinosis",
        "*adenopathy|metasta*|hernia|eventration|elevat*|pneumomediastinum|pneumoperitoneum|tuberculosis",
        "degenerative|spondylosis|osteophyt*|arthriti*|*scolio*|kyphosis|osteopenia|deformit*",
        "atheroscler*|aneurysm*|tortuo*|ectasia|ectatic",
        "foreign bod*",
        "cystic fibrosis",
        "granulomatous|tuberculous|tuberculosis|histoplasmosis infection",
    ),
}

_OUTLINE = "silhouettes?|sizes?|contours?|shadows?|width|outlines?"
_PARTS = {
    Finding("Cardiomegaly"): ("heart", f"cardiac > ~ ~ {_OUTLINE}", "cardiothoracic ratio", "cardiopericardial"),
    Finding(MEDIASTINUM): (
        "mediastinum|cardiomediastin*",
        "cardio mediastinal",
        f"mediastinal > ~ ~ {_OUTLINE}",
        "mediastinal > widening|enlargement|prominence",
    ),
    Finding("Edema", UNCERTAIN, indirect=True): (
        "vasculature|vascularity",
        "vascular markings",
        "vascular engorgement > ~ within|normal",
        "vascular > prominence|engorgement",
    ),
    Finding(OPACITY, indirect=True): ("markings?|interstitium", "interstitial > prominence"),
}

LARGE, USUAL, BORDERLINE, STABLE = "large", "usual", "borderline", "stable"
_QUALITIES = {
    LARGE: (
        "enlarge*|widen*|wide|large|big|prominen*|increased|dilated|engorge*|coarse*|accentuated",
        "borderline ?to ?mildly enlarge*",
        "increase > in ?size_of ~ heart|cardiac|markings",
        "larger than normal",
        "above|exceeds ?the ?upper ?limits? ?of normal",
    ),
    USUAL: (
        "normal|unremarkable|wnl|clear|intact|sharp|nonenlarged",
        "within|at ?the ?upper ?limits?|range ?of normal ?limits?|range",
        "non enlarged",
        "upper|top ?limits?|range ?of normal",
    ),
    BORDERLINE: ("borderline",),
    STABLE: ("stable|unchanged|similar",),
}

_SITES = {
    "pleura": ("pleura|pleural|fissures?|fissural|subpulmonic|costophrenic",),
    "lung": ("lungs?|pulmonary|lobar|hilar?|hilum|parenchymal?",),
    "zone": ("lobes?|lingular?|bases?|apex|apices|midlung|zones?|[rl][ul]l|rml",),
    "bone": (
        "bones?|bony|osseous|ribs?|vertebra*|spine|spinal|sternum|sternal|clavic*|scapula*|humer*|marrow|dis[ck]",
        "joints?|shoulders?|glenohumeral|knee|elbow|lytic|sclerotic|endplates?",
    ),
    "body": (
        "pericardi*|thyroid|breasts?|neck|skin|cutaneous|subcutaneous|axillary?|axilla|abdom*|liver|hepatic|renal",
        "adrenal|splenic|gastric|stomach|bowel|laryngeal|subglottic|legs?|arms?|extremit*|pedal|ankle",
        "urinary|wound|brain|cerebral|nasal|o?esophag*|nipples?|aorta|aortic|tracheal?|muscle|arter(?:y|ies)",
        "soft tissues? !> densit*|opacit*|nodules?",
        "chest wall",
        "peripheral > o?edema",
    ),
    "hardware": ("wires?|screws?|rods?|plates?|sutures?|cerclage|clips?|metal|metallic|leads?|implants?|radiopaque",),
    "calcium": ("calcified|calcific",),
}

_HOW = "*ly|be|been|being|yet|now|again|quite|longer"
_SEEN = (
    "seen|visible|visuali[sz]ed|identifi(?:ed|able)|present|evident|apprecia(?:ted|ble)|(?:re)?demonstra(?:ted|ble)|"
    "apparent|observed|noted|detect(?:ed|able)|found|shown|discern(?:ed|ible)|confirmed|perceptible|depicted|"
    "recogni[sz](?:ed|able)|discovered|displayed|revealed|elicited|suggested"
)
_NOT = "not|cannot|never|cant|isnt|arent|wasnt|hasnt|doesnt|dont"
_OTHER_IMAGE = (
    "prior|previous|earlier|old|older|last|comparison|preceding|initial|lateral|frontal|pa|ap|yesterdays?|*_ct|ct"
)
_THEN = (
    f"previously|before|earlier|yesterday|then|last|(?:*_){{0,3}}ago|(?:on|in|at)_(?:{YEAR}|the_(?:study|exam*|film|radiograph)_(?:of|from|dated)(?!_today))|"
    f"(?:on|in|at)_(?:the_|a_|any_)?(?:most_)?(?:recent_)?(?:{_OTHER_IMAGE})"
)
_EXCLUDED = "excluded|ruled_out|discounted|dismissed"

_CUES = {
    Status.DENIED: (
        "no|nil|without|neither|nor|none|negative|zero|nothing|excludes",
        "negative|neg for",
        "free|clear|devoid|absence|lack of|from",
        "inconsistent|incompatible with",
        "unable to see|identify|detect|find",
        "rules out",
        "rather than",
        "w / o",
        "n / a",
        f"{_NOT} ?{_HOW} ?appear_to show|demonstrate|reveal|see|identify|detect|have|appreciate|find",
        "fails?|failed to show|demonstrate|reveal",
    ),
    Status.DOUBTED: (
        "may|maybe|might|could|possibl[ey]|possibility|perhaps|potential*|question*|query|queried|equivocal|poss",
        "suspect*|suspicion|concern|differential*|ddx|doubtful|considerations?|presum*|probabl[ey]|likely",
        f"{_NOT}|difficult|hard|unable|impossible ~ exclude|rule_out",
        "exclude|consider|doubt",
        "argues?|speaks? against",
        "rule out",
        "r / o",
        "correlate|correlation ~ for",
        "unlikely|thought|felt|believed to",
        "uncertain|unclear|indeterminate if|whether|for ?there_is|there_are",
        "suggestion|impression|hint of",
    ),
    Status.ASIDE: (
        "history|hx|pmh|indication|recommend|advise|if|whether|unless|followup",
        "if|whether|should there is|are|be",
        "should > an?|symptoms|signs",
        "consider > ~ ~ ct|radiograph*|views?|imaging|series|placement|insertion|follow*|repeat",
        "h / o",
        "follow up",
        "suggest > ~ ct|follow*|repeat|further|correlation|views?|radiographs?",
        "evaluat*|assess*|screen*|look|looking|check|watch|search|workup|referred ~ for",
        "monitor|monitoring for",
        "evaluation|assessment|detection|exclusion|diagnosis of",
        "evaluate|assess|detect|detecting|ensure|prevent",
        "to document|confirm",
        "sensitive|insensitive|sensitivity|limited|suboptimal|inadequate|nondiagnostic for|to|in",
        "treated|treatment|therapy|antibiotics|admitted|hospitali[sz]ed for",
        "risk|case|event of|for",
        "scheduled|planned|candidate|preop*|op|due|need for",
        "awaiting",
        "would|could ?better|best show|demonstrate|reveal|characteri[sz]e",
        "may|might|can|could ?easily miss|obscure|mask|hide|mimic|simulate",
        "clinical concern|suspicion|question",
    ),
}

_VERDICTS = {
    Status.AFFIRMED: (
        # What one view or an earlier study does not show is still there.
        f"{_NOT} ?{_HOW}|well ?{_HOW} {_SEEN} {_THEN}",
        f"not previously|as_well|as_clearly {_SEEN}",
        f"previously not {_SEEN}",
        f"absent {_THEN}",
        "persists?|persisted|yes|positive",
        "should|must|can|could|to be removed|withdrawn|pulled",
        f"{_NOT} ?{_HOW} {_SEEN} below|beyond",
    ),
    Status.DENIED: (
        f"{_NOT}|nowhere ?appear_to|seem_to|to ?{_HOW} ?{_HOW} {_SEEN}",
        f"{_NOT} ?{_HOW} suspected|a_feature|in_evidence|there|recurred|reaccumulated|developed|occurred",
        "free > lungs?|chest",
        "fully|completely drained|evacuated",
        f"no longer ?{_HOW} ?{_HOW} {_SEEN}|in_place|in_situ",
        "absent|excluded|lacking",
        "ruled out",
    ),
    Status.DOUBTED: (
        f"{_NOT} ~ ~ {_EXCLUDED}",
        f"should|must|to be {_EXCLUDED}|considered",
        "difficult|hard|impossible to ?*ly exclude|rule_out > $|,|at|in|on|given",
        "uncertain|unclear > $",
        "if any > $|,",
        "may|might|could ?also|well|be coexist*|explain|account|contribut*|underlie|responsible|developing",
        "may|might|could ?also have|give|cause|produce > this|such|a_similar|similar|the_same",
        "is|are ?also suggested",
        "unlikely|improbable|questioned|favou?red|considered",
        "not|less likely|favou?red|certain",
        f"not well {_SEEN}",
        "in|within|on ?the differential",
    ),
    Status.ASIDE: (
        "can|may|might|could ?*ly|often be|go|remain ?*ly missed|occult|overlooked|obscured|hidden|invisible",
        "often|easily|commonly|frequently missed|occult|overlooked|not_seen|not_visible",
        f"may|might not ?{_HOW} ?{_HOW} {_SEEN}|show",
        f"{_NOT}|poorly ~ assessed|evaluated",
        "better|best assessed|evaluated|detected",
        "difficult|hard to ?*ly assess|evaluate|detect|see",
        "recommended|advised|warranted|planned|requested|required|needed",
        "by history",
        "in the past",
        "years?|months? ago > $",
        "in childhood",
        "last year|winter|spring|summer|autumn",
        f"in {YEAR}",
    ),
}

_GRAMMAR = {
    Role.NOT: (f"{_NOT} ?yet", "no longer", "yet|failed|fails|failure to"),
    Role.CHANGE: (
        "changed?|changes|differences?|different|alteration|altered|improvement|improved|progression|progressed",
        "increase|decrease|decreased|reduction|growth|regression|deterioration|worsened|worse|better",
        "larger|smaller|grown",
        "enlargement of|in > ?the ~ effusions?|pneumothora*|nodules?|mass|o?edema|consolidat*|opacit*",
        "worsening > of|in",
    ),
    Role.GONE: (
        "resolution|resolved?|clearing|clearance|cleared|removal|removed|disappeared|disappearance|gone|explanted",
        "withdrawn|withdrawal|pulled|discontinued !> back|by|to|into|slightly|cm|mm|and_now",
        "taken out",
        "subsided|abated",
    ),
    Role.PARTLY: (
        "partial*|partly|incomplete*|nearly|almost|mostly|largely|slight*|somewhat",
        "near > ~ resol*",
        "all but",
    ),
    Role.DEGREE: (
        "mild|mildly|minimal|small|tiny|trace|moderate|moderately|severe|marked|extensive|massive|some|slight",
        "persistent|persisting|continued|ongoing|known|improving|resolving|decreasing|bibasilar|bibasal|streaky",
        "no tension|loculations?|displacement|cavitation > $",
    ),
    Role.DETAIL: (
        "an?|new|old|healed|healing|chronic|increasing|worsening|residual|patchy|multiple|cm|mm|diffuse",
        "development of",
    ),
    Role.SIDE: ("left|right|bilateral|bilaterally|both|lt|rt|basal|basilar|apical|biapical|retrocardiac",),
    Role.PAST: ("prior|previous|past|remote|recent|earlier|childhood", "status post > pneumonia|infection"),
    Role.THE: ("the|this|these|its", "the|a|an previously ?*ed|seen"),
    Role.VERB: (
        "is|was|has|had|are|were|have|be|been|appears?|seems?|remains?|looks?|measures?|does|do|did|can|would|will",
        "ends|terminates|lies|projects|courses",
    ),
    Role.SEEN: (_SEEN, "in place|situ|position"),
    Role.SHOWS: ("shows?|showed|showing|demonstrates?|demonstrating|reveals?|revealed|confirms", "positive for"),
    Role.OF: ("of|in|within|involving|through",),
    Role.NEAR: (
        "at|on|over|overl[iy]*|behind|above|below|beneath|under|along|around|near|adjacent|beside|to|into|from|by",
        "for|since|given|surrounding|across|abutting|than|toward*",
        "compared|comparison to|with ?may",
        "since|from|in|on may",
    ),
    Role.NOUN: (
        "abnormalit*|process|processes|disease|shift|tension|lesions?|air|gas|pathology|crowding|artifacts?|injury|trauma|complications?",
        "ct|study|studies|exams?|examinations?|films?|radiographs?|views?|imaging|priors|comparisons?|contrast",
        "nodes?|volumes?|tips?|*diaphragms?|angles?|sulc(?:us|i)|structures?|cough|fever|pain",
        "mass effect|index",
        "heart|cardiac borders?|valves?|apex|surgery",
        "pleural|septal|kerley|b|suture|staple lines?",
        "bone|mineral densit*",
        "air fluid",
        "no|absent|absence ?of ?lung|vascular|peripheral markings",
        "no|without ?old|prior|previous|earlier comparisons?|priors|films?|study|studies|exams?|radiographs?",
        "no|without prior|previous > for|available|to|,",
        "breast prosthes[ie]s",
        "the history !> of",
    ),
    Role.FILLER: (
        f"{_OUTLINE}|appearance|appearing|configuration|sized|overall|interval|significant|substantial|relevant",
        "*ly|definite|obvious|convincing|real|major|much|further|complete|total|any|also|again|now|still|today",
        "very|more|most|too|there|it|xxxx|upper|superior|radiographic|central|another|other|measurable|notable",
        "evidence|signs?|features?|findings?|areas?|foci|focus|regions?|amount|degree|presence|recurrence ?of|for",
        "reaccumulation|visuali[sz]ation|component|suggestions ?of",
        "in|of size|appearance|width|contour|caliber",
        "non|partially|partly calcified",
    ),
    Role.COMMA: (r",|\(|\)",),
    Role.AND: ("and|&|plus|/", "as well as"),
    Role.OR: ("or", ", or"),
    Role.VERSUS: ("versus|vs|alternatively",),
    Role.THAT: ("that|which",),
    Role.WITH: ("with|after|following|post|despite|besides", "status post", "s / p", "limited by"),
    Role.BUT: (
        "but|however|although|though|whereas|while|whilst|except|yet|because|;|-|instead",
        "aside|apart from",
        "other than",
        "save for",
        "so|where|when|obscures|obscuring|leaving",
        "since|as the > ~ ~ is|was|were|has|have",
        "beyond > an?|mild|small|minimal",
        "than an?|mild|small|minimal",
        "in the setting|context of",
        "to explain|account",
        "no|without doubt ?that",
        "not only",
        ", which|only|just",
        "otherwise !> normal|unremarkable|within|clear",
    ),
    Role.COLON: (":|=",),
}

_EXPLAINS = {
    Status.AFFIRMED: (
        "represent*|reflect*|indicat(?:e|es|ing|ive)|includes?|including|causing",
        "consistent|compatible|associated with",
        "in keeping with",
        "due|secondary|related|attributable to",
        "such as",
    ),
    Status.DOUBTED: ("concerning|worrisome|suspicious for|of", "favou?rs?|favou?ring|suggests?|suggesting|suggestive"),
}

_MEANINGS: dict[Role, dict] = {
    Role.FINDING: _FINDINGS,
    Role.PART: _PARTS,
    Role.QUALITY: _QUALITIES,
    Role.SITE: _SITES,
    Role.VERDICT: _VERDICTS,
    Role.CUE: _CUES,
    Role.EXPLAINS: _EXPLAINS,
    **{role: {None: phrases} for role, phrases in _GRAMMAR.items()},
}
# Words that stand for two others.
SPELT_OUT = {"extubated": "tube removed", "extubation": "tube removal"}
ENTRIES = [
    (phrase, role, meaning)
    for role, meanings in _MEANINGS.items()
    for meaning, phrases in meanings.items()
    for phrase in phrases
]
