from demur.chat import Message, Options, Request, Sampling
from demur.daemon.quoting import Offer
from demur.engine import wire
from demur.engine.protocol import Draft, Progress
from demur.engine.worker import session as sessions
from demur.engine.worker.vocabulary import Vocabulary
from demur.forecast.forecaster import Forecaster, Workload
from demur.forecast.measures import Span
from demur.models.library import ModelFile


def test_a_reply_is_timed_as_it_goes_and_each_token_once(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "_SPAN_S", 0)
    opening = wire.Open(ModelFile(tiny, "stamp"), wire.CacheLimits(str(tmp_path), 0, 0), 1)
    session, reports = sessions.Session(opening, Vocabulary(tiny)), []
    call = wire.Call(reports.append, lambda: False)
    options = Options(max_tokens=6, sampling=Sampling(logit_bias={0: -100, 2: -100}))
    prompt = session.prepare(Request(None, (Message("user", "and so on " * 200),), options)).prompt
    session.load(wire.Load(10, 2**33), call)
    session.generate(Draft(prompt, options, 0), call)

    spans = [report.span for report in reports if isinstance(report, wire.Timed)]
    assert [span.stage for span in spans].count("read") > 1
    assert [span.stage for span in spans].count("write") > 1
    ends = [span.depth + span.tokens for span in spans]
    assert [span.depth for span in spans] == [0, *ends[:-1]]
    assert ends[-1] == prompt.length + 5


def test_the_time_left_falls_with_progress_and_rises_when_the_machine_slows(tiny, tmp_path):
    opening = wire.Open(ModelFile(tiny, "stamp"), wire.CacheLimits(str(tmp_path), 0, 0), 1)
    session = sessions.Session(opening, Vocabulary(tiny))
    description, request = session.describe(), Request(None, (Message("user", "Hello"),))
    forecaster = Forecaster(description.device, description.weight_bytes)
    forecaster.learn([Span("load", 3), Span("read", 10, 1000), Span("write", 1, 10, 1000)])
    draft, work = Draft(session.prepare(request).prompt, Options(), 0), Workload(1000, 0, 60)
    offer = Offer(
        draft, forecaster.quote(work), work._replace(loaded=False), description, forecaster
    )

    left = [offer.remaining().seconds.typical]
    draft.cached_tokens = 0
    left += [offer.remaining(Progress("reading", share)).seconds.typical for share in (0, 0.5)]
    draft.tokens += [1] * 30
    left.append(offer.remaining().seconds.typical)
    assert left == sorted(set(left), reverse=True)

    forecaster.learn(Span("write", 1, 5, 1000 + 5 * at) for at in range(3))
    assert 1.9 < offer.remaining().seconds.typical / left[-1] < 2.1
