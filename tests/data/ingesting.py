"""Runs the ingest scripts in this process, and writes IU X-Ray's layouts with invented text."""

import io
import json
import tarfile
import zipfile
from contextlib import chdir
from functools import cache
from types import SimpleNamespace

import polars as pl

from cxr_curriculum.data.text.sections import parse_report
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime.jobs import Job, load_script, run_task, task_of
from cxr_curriculum.storage import read_table
from tests import scripts
from tests.data.imaging.image_files import frontal, lateral

script = cache(scripts.script)
decode_images = load_script(SCRIPTS / "decode_images.py")


def ingest(root, settings, out):
    listed = {name: out / "catalogue" / name for name in ("studies", "images", "labels", "exclusions", "source")}
    script("catalogue_dataset")(root, settings, settings.shards, **listed, job=Job({"content": {"listing": [""]}}))
    shards = [out / "pixels" / f"shard-{number}" for number in range(settings.shards)]
    for number, shard in enumerate(shards):
        spec = {"script": "decode_images", "code": "0", "own_code": "", "loads": [], "content": {}, "defaults": []}
        spec["values"] = {"shard": number, "recipe": settings.pixel_recipe}
        job = Job(spec, {name: listed[name] for name in ("images", "source")}, {"pixels": shard})
        with chdir(out):  # where its store is
            run_task(decode_images, task_of(decode_images, job, {}))
    script("extract_sections")(listed["studies"], out / "sections", settings.section_headers)
    made = {name: out / name for name in ("studies", "images", "labels", "exclusions", "attributes")}
    inputs = out / "sections", listed["images"], listed["labels"], listed["exclusions"], shards
    script("assemble_dataset")(*inputs, settings.guess_views, settings.max_lost_share, **made)
    exclusions = dict(pl.read_csv(made.pop("exclusions"), infer_schema=False).iter_rows())
    return SimpleNamespace(
        **{name: read_table(path) for name, path in made.items()}, exclusions=exclusions, shards=shards
    )


def findings(uid):
    return f"Nodule number {uid}, < 3.5 cm. No effusion."


def official_files(uids):
    files = {}
    for uid in uids:
        files[f"ecgen-radiology/{uid}.xml"] = f"""<?xml version="1.0" encoding="utf-8"?><eCitation><Abstract>
            <AbstractText Label="INDICATION"/>
            <AbstractText Label="FINDINGS">{findings(uid).replace("<", "&lt;")}</AbstractText>
            <AbstractText Label="IMPRESSION">None</AbstractText></Abstract>
            <MeSH><major>Nodule/lung/left</major><major>Nodule/small</major><major>Hernia, Hiatal</major></MeSH>
            <parentImage id="CXR{uid}_IM-7-1001"/><parentImage id="CXR{uid}_IM-7-2001"/></eCitation>""".encode()
        files |= {f"./CXR{uid}_IM-7-1001.png": lateral(), f"./CXR{uid}_IM-7-2001.png": frontal()}
    return files


def kaggle_files(uids):
    reports, projections, files = ["uid,MeSH,indication,findings,impression"], ["uid,filename,projection"], {}
    for uid in uids:
        reports.append(f'{uid},"Nodule/lung/left;Nodule/small;Hernia, Hiatal",,"{findings(uid)}",None')
        for series, view, content in ((1001, "Lateral", lateral()), (2001, "Frontal", frontal())):
            projections.append(f"{uid},{uid}_IM-7-{series}.dcm.png,{view}")
            files[f"images/images_normalized/{uid}_IM-7-{series}.dcm.png"] = content
    sheets = {"indiana_reports.csv": reports, "indiana_projections.csv": projections}
    return files | {name: "\n".join(lines).encode() for name, lines in sheets.items()}


def annotation(**splits):
    def entry(uid):
        paths = [f"CXR{uid}_IM-7/0.png", f"CXR{uid}_IM-7/1.png"]
        return {"id": f"CXR{uid}_IM-7", "report": findings(uid), "image_path": paths}

    return {"annotation.json": json.dumps({split: list(map(entry, uids)) for split, uids in splits.items()}).encode()}


def r2gen_files(uids):
    files = annotation(train=uids[:-2], val=uids[-2:-1], test=uids[-1:])
    for uid in uids:
        files |= {f"images/CXR{uid}_IM-7/0.png": lateral(), f"images/CXR{uid}_IM-7/1.png": frontal()}
    return files


def write(files, root):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def packed(files, kind):
    archive = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
            for name, content in files.items():
                opened.writestr(name, content)
    else:
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as opened:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                opened.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def extract_sections(text, extra_headers=None):
    return parse_report(text, extra_headers).sections
