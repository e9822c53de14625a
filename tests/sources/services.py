"""GDC, cBioPortal, its archive host and GEO on loopback, behaving as their documentation says."""

import gzip
import hashlib
import io
import json
import random
import re
import tarfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pandas as pd

from erlens.core.cohorts.cohort import RemoteFile
from tests.loopback import LoopbackServer

STUDY = "brca_tcga_pan_can_atlas_2018"
ARCHIVE = f"/{STUDY}.tar.gz"
RECEPTOR_NAMES = {
    "er_status_by_ihc": "ER_STATUS_BY_IHC",
    "pr_status_by_ihc": "PR_STATUS_BY_IHC",
    "her2_status_by_ihc": "IHC_HER2",
    "her2_fish_status": "HER2_FISH_STATUS",
    "histological_type": "HISTOLOGICAL_DIAGNOSIS",
}


class Services(LoopbackServer):
    def __init__(self):
        super().__init__(Handler)
        self.files, self.slides, self.studies = {}, [], {}
        self.samples, self.platforms = {}, {}
        self.honours_ranges = True
        # By path, what the next requests meet: a status, "drop", "corrupt", "stall" or None.
        self.faults = {}
        self.requests, self.bytes_sent = [], 0
        # The share of all requests for files that meet each fault.
        self.fault_rates = {}
        # What every request meets: a status, "silent", "sign-in", "odd", "hang up" or None.
        self.outage = None
        self.latency, self.bits_per_second, self.retry_after = 0, float("inf"), 0
        self.open_requests = self.most_open = 0
        self.lock, self._line_free_at = threading.Lock(), 0

    @property
    def environment(self):
        paths = {"GDC": "", "CBIOPORTAL": "/api", "DATAHUB": "", "GEO": "", "GEO_FILES": ""}
        return {f"ERLENS_{service}_URL": self.url + path for service, path in paths.items()}

    def wait_for_line(self, count):
        """All connections share one line."""
        with self.lock:
            self.bytes_sent += count
            start = max(self._line_free_at, time.monotonic())
            done = self._line_free_at = start + 8 * count / self.bits_per_second
        time.sleep(max(0, done + self.latency - time.monotonic()))

    def random_fault(self):
        rates = self.fault_rates
        return random.choices([*rates, None], [*rates.values(), 1 - sum(rates.values())])[0]

    def add_slide(self, name, content):
        file_id, md5 = f"{len(self.slides):08}", hashlib.md5(content).hexdigest()
        self.files[f"/data/{file_id}"] = content
        self.slides.append(
            {"file_id": file_id, "file_name": name, "file_size": len(content), "md5sum": md5}
        )
        return RemoteFile(name=name, url=f"{self.url}/data/{file_id}", size=len(content), md5=md5)

    def add_study(self, study, patients, of="PATIENT"):
        long = (
            patients.rename_axis("patientId")
            .reset_index()
            .melt("patientId", var_name="clinicalAttributeId")
        )
        kept = self.studies if of == "PATIENT" else self.samples
        kept[study] = long.dropna().astype(str).assign(studyId=study).to_dict("records")

    def add_archive(self, expression, study=STUDY, file="data_mrna_seq_v2_rsem"):
        packed = io.BytesIO()
        table = expression.rename_axis("Hugo_Symbol").reset_index()
        table.insert(1, "Entrez_Gene_Id", "")
        content = table.to_csv(sep="\t", index=False, float_format="%.4f").encode()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for name, part in (
                (f"{file}_zscores.txt", b"x"),
                (f"{file}.txt", content),
            ):
                member = tarfile.TarInfo(f"{study}/{name}")
                member.size = len(part)
                archive.addfile(member, io.BytesIO(part))
        self.files[f"/{study}.tar.gz"] = packed.getvalue()

    def add_series(self, accession, folder, matrices):
        """`matrices` has each file's text, by the end of its name."""
        path, links = f"/geo/series/{folder}/{accession}/matrix/", []
        for platform, text in matrices.items():
            name = f"{accession}{platform}_series_matrix.txt.gz"
            self.files[path + name] = gzip.compress(text.encode(), 1)
            links.append(f'<a href="{name}">{name}</a>')
        self.files[path] = "\n".join(['<a href="../">Parent Directory</a>', *links]).encode()

    def add_real_tables(self, data):
        """The real patients and slide names, and the counts of 115 of them in RSEM's stead."""
        self.add_real_patients(data)
        self.add_archive(real_expression(data).add_suffix("-01"))
        self.slides += real_manifest(data).to_dict("records")

    def add_real_patients(self, data):
        tcga = data / "tcga"
        self.add_study(
            STUDY,
            pd.read_csv(
                tcga / "data_clinical_patient.txt", sep="\t", skiprows=4, index_col=0, dtype=str
            ),
        )
        receptors = pd.read_csv(
            next(tcga.glob("nationwide*")), sep="\t", skiprows=[1, 2], index_col=1, dtype=str
        )
        self.add_study(
            "brca_tcga",
            receptors[list(RECEPTOR_NAMES)]
            .rename(columns=RECEPTOR_NAMES)
            .assign(OS_MONTHS="1", OS_STATUS="1:DECEASED"),
        )


def real_expression(data):
    counts = pd.read_csv(data / "tcga" / "counts_115_patients.tsv.gz", sep="\t", index_col=0)
    return counts * 1e6 / counts.sum()


def real_manifest(data):
    manifest = pd.read_csv(data / "gdc" / "brca_slides_manifest.tsv", sep="\t")
    return manifest.set_axis(["file_id", "file_name", "md5sum", "file_size"], axis=1)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        if not self.is_out():
            self.reply(405, b"")

    def is_out(self):
        outage = self.server.outage
        if outage == "silent":
            self.server.closing.wait(120)
        if outage in ("silent", "hang up"):
            self.close_connection = True
        elif outage == "sign-in":
            self.reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        elif outage:
            self.reply(*((200, b'{"data": [1]}') if outage == "odd" else (outage, b"")))
        return outage

    def do_GET(self):
        if self.is_out():
            return
        parts, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(parts.query))
        server.requests.append((parts.path, self.headers.get("Range")))
        fault = (server.faults.get(parts.path) or [None]).pop(0)
        fault = fault or server.random_fault()
        if isinstance(fault, int):
            self.reply(fault, b"", {"Retry-After": server.retry_after})
        elif parts.path in server.files:
            self.send_file(server.files[parts.path], fault)
        elif parts.path == "/files":
            assert "TCGA-BRCA" in query["filters"]
            start, size = int(query.get("from", 0)), min(int(query.get("size", 10)), 700)
            hits = [
                {field: slide[field] for field in query["fields"].split(",")}
                for slide in server.slides[start : start + size]
            ]
            self.send_json(
                {"data": {"hits": hits, "pagination": {"total": len(server.slides)}}}, fault
            )
        elif parts.path == "/geo/query/acc.cgi":
            assert (query["targ"], query["view"], query["form"]) == ("self", "data", "text")
            page = server.platforms.get(query["acc"], "<html>Could not find it</html>")
            self.reply(200, page.encode(), fault=fault)
        elif study := re.fullmatch(r"/api/studies/(\w+)/clinical-data", parts.path):
            kept = server.studies if query.get("clinicalDataType") == "PATIENT" else server.samples
            records = kept.get(study[1], [])
            size, page = int(query.get("pageSize", 10**7)), int(query.get("pageNumber", 0))
            # Its pages have no unique order.
            records = random.sample(records, len(records))
            self.send_json(records[page * size : (page + 1) * size], fault)
        else:
            self.reply(404, b"")

    def send_json(self, document, fault):
        self.reply(200, json.dumps(document).encode(), fault=fault)

    def send_file(self, content, fault):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and self.server.honours_ranges:
            first, last = int(wanted[1]), min(int(wanted[2]), len(content) - 1)
            self.reply(
                206,
                content[first : last + 1],
                {"Content-Range": f"bytes {first}-{last}/{len(content)}"},
                fault,
            )
        else:
            self.reply(200, content, fault=fault)

    def reply(self, status, body, headers=None, fault=None):
        server = self.server
        with server.lock:
            server.open_requests += 1
            server.most_open = max(server.most_open, server.open_requests)
        server.wait_for_line(len(body) if fault in (None, "corrupt") else len(body) // 2)
        with server.lock:
            server.open_requests -= 1
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if fault == "corrupt":
            body = body[:-9] + bytes([body[-9] ^ 1]) + body[-8:]
        elif fault:
            body, self.close_connection = body[: len(body) // 2], True
        with suppress(ConnectionError):
            self.wfile.write(body * (self.command != "HEAD"))
        if fault == "stall":
            self.server.closing.wait(120)
