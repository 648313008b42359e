import polars as pl

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.labelling.labeller import label_studies, label_texts
from cxr_curriculum.labelling.language import is_foreign, language_of
from cxr_curriculum.labelling.settings import LabellerSettings

FOREIGN = """Derrame pleural izquierdo de cuantía moderada. | Derrame pleural.
Derrame pleural bilateral. | Cardiomegalia. | Consolidacion basal. | Neumonía. | Neumotorax derecho
Sin hallazgos. | No hay derrame pleural. | No se observa derrame pleural.
Atelectasia basal. | Edema pulmonar. | Fractura costal. | Masa hilar.
Infiltrado alveolar bilateral. | Nodulo pulmonar | DERRAME PLEURAL IZQUIERDO
sin alteraciones | Kleiner Pleuraerguss links. | Herz verbreitert. | Pneumothorax rechts.
Kein Pneumothorax. | Erguss links. | Stauung. | Kardiomegalie | Rippenfraktur
Pas de pneumothorax. | Épanchement pleural gauche. | Cardiomégalie. | Pneumothorax droit.
Absence de pneumothorax. | Foyer de condensation basal droit.
Syndrome interstitiel diffus. | Versamento pleurico destro. | Non versamento.
Addensamento basale. | Ombra cardiaca ingrandita. | Derrame pleural à direita.
Sem pneumotórax. | Aumento da área cardíaca. | Geen pneumothorax. | Pleuravocht links.
Vergroot hart. | Er is een infiltraat in de rechter onderkwab. | Sağda plevral efüzyon.
Kalp normalden buyuk. | Efusi pleura kanan. | Cor membesar, pulmo normal.
Płyn w lewej jamie opłucnowej. | Odma prawostronna. | Pleuravätska vänster.
Ingen pneumothorax. | Forstørret hjerte. | Tràn dịch màng phổi trái.
Oikealla pleuranestettä. | Revarsat pleural stang. | Fluidothorax vlevo.
Jobb oldali pleuralis folyadek. | Pleuralni izljev desno. | May tubig sa kaliwang baga.
左侧胸腔积液。 | 右気胸あり。 | 좌측 흉수 | Левосторонний плевральный выпот. | انصباب جنبي أيسر
Πλευριτική συλλογή | תפליט פלאורלי | बाएं फुफ्फुस बहाव | มีน้ำในช่องปอด | PICC 位置正常，左侧胸腔积液
Rt. pleural effusion 없음"""
ENGLISH = """No cavitary lesions. | No parenchymal infiltrates. | Normal hilar vasculature.
Cardiomegaly. | Normal. | Dextrocardia. | Situs inversus. | Sarcoidosis. | Pectus excavatum.
Pectus carinatum deformity | NAD | WNL | ETT ok | RLL PNA | Rt PTX | s/p CABG | No ptx.
Pneumomediastinum | Hiatal hernia. | Azygos lobe. | Aorta tortuous. | Cor pulmonale.
Bibasilar atelectasis | Levoscoliosis. | Port-a-Cath in situ | Swan-Ganz via RIJ | Kerley B lines
Dobhoff in duodenum | Cardiomegally | no no no no | xxxx xxxx xxxx | a a a | <unk> <unk> <unk>
pneum ##oth ##orax | card iom eg aly | lungs lungsare clearclear thethe | Légère opacity, possible edema
Discussed with Dr. José García. | 5 µm nodule | None | nan | asdf qwer zxcv | de | la la la | Idem
Miliary TB | Lingular pna | Hemothorax | Osteopenia
Bibasal consolidaton. | Cardiomegally. Pulm edema. | Normal. Dr. José García Muñoz | Chilaiditi syndrome."""


def listed(texts):
    return texts.replace("\n", " | ").split(" | ")


def test_foreign_reports_are_blank_with_either_labeller():
    texts = [*listed(FOREIGN), "impression : derrame pleural findings : sin cambios", "<p>Neumon&iacute;a</p>"]
    for settings in (LabellerSettings(name="rules"), LabellerSettings(weights="/absent/chexbert.pth")):
        assert label_texts(texts, settings).null_count().row(0) == (len(texts),) * len(OBSERVATIONS)


def test_tiny_latin_and_garbled_english_is_not_foreign():
    assert [text for text in listed(ENGLISH) if is_foreign(text)] == []


def test_a_foreign_sentence_rules_out_no_finding():
    text = "The heart is normal in size and there is no edema. Derrame pleural izquierdo moderado."
    assert label_texts([text], LabellerSettings(name="rules")).select("Edema", "No Finding").row(0) == (0, None)


def test_no_finding_needs_every_word_understood_but_no_name():
    clear = "Both lungs are clear and the heart is not enlarged, no active lesion in the lung field."
    texts = ["Foyer basal.", f"{clear} 右胸水", "Bibasal atelctasis.", f"{clear} Dr. José María García Muñoz"]
    assert label_texts(texts, LabellerSettings(name="rules"))["No Finding"].to_list() == [None, None, None, 1]


def test_a_language_is_named_only_when_it_is_clear():
    assert language_of(["Левосторонний плевральный выпот."]) == "Russian"
    assert language_of(["Cardiomegalia."]) == "another language"


def test_a_foreign_study_among_english_ones_is_unknown_and_counted(caplog):
    findings = ["Derrame pleural izquierdo de cuantía moderada.", "Clear lungs."]
    studies = pl.DataFrame({"study_id": ["1", "2"], "findings": findings, "impression": ["", ""]})
    given = pl.DataFrame(schema={"study_id": pl.String} | dict.fromkeys(OBSERVATIONS, pl.Int8))
    assert label_studies(studies, given, LabellerSettings(name="rules"))["No Finding"].to_list() == [None, 1]
    assert "1 of 2 reports seem to be in Spanish" in caplog.text


def test_a_short_report_with_typos_is_labelled():
    labels = label_texts(["Cardiomegally. Pulm edema."], LabellerSettings(name="rules"))
    assert labels.select("Cardiomegaly", "Edema").row(0) == (1, 1)
