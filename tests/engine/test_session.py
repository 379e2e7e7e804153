from demur.engine import wire
from demur.engine.protocol import Placement
from demur.engine.worker.session import Session
from demur.engine.worker.vocabulary import Vocabulary
from demur.models.library import ModelFile


def test_loading_can_be_interrupted_and_tried_again(tiny, tmp_path):
    opening = wire.Open(ModelFile(tiny, "stamp"), wire.CacheLimits(str(tmp_path), 0, 0), 1)
    session, reports = Session(opening, Vocabulary(tiny)), []

    session.load(wire.Load(10, 2**33), wire.Call(reports.append, lambda: bool(reports)))
    assert [report.stage for report in reports] == ["loading"]

    session.load(wire.Load(10, 2**33), wire.Call(reports.append, lambda: False))
    assert reports[-1] == Placement(context=8192, gpu_layers=0, layers=31)
