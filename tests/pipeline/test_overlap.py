import threading

from auditor import Options, audit
from auditor.pipeline import reading
from fixtures.builds import ort_wheel
from tests.support import feeds


def test_one_file_is_fetched_while_another_is_read(server, tmp_path, monkeypatch):
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0", cuda=12, python=each) for each in ("3.11", "3.12")])
    download, read_contents = reading.download, reading.read_contents
    started, overlaps = [], []
    is_reading, second_started = threading.Event(), threading.Event()

    def watched_download(*arguments):
        started.append(arguments)
        if started[0] is arguments:
            # Time enough for the other worker to start too, if it may.
            overlaps.append(("download", second_started.wait(0.3)))
        else:
            second_started.set()
            overlaps.append(("read", is_reading.wait(30)))
        return download(*arguments)

    def watched_read(*arguments, **keywords):
        is_reading.set()
        assert second_started.wait(30)
        return read_contents(*arguments, **keywords)

    monkeypatch.setattr(reading, "download", watched_download)
    monkeypatch.setattr(reading, "read_contents", watched_read)
    narrowed = {"packages": ["onnxruntime-gpu"], "platforms": ["linux-x64"]}
    report = audit("1.22.0", Options(channels=["pypi"], urls={"pypi": url}, jobs=2, against="none", **narrowed))
    assert overlaps == [("download", False), ("read", True)]
    assert (report.verdict, len(report.artifacts)) == ("pass", 2)
