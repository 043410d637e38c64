"""Yahoo as a transport for requests, so that the real yfinance runs without a socket."""

import json
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance

from backtester.data.remote import download

NEW_YORK = "America/New_York"
CLOSES = [100.0, 101.0, 99.0, 102.0]  # Tuesday 2024-01-02 to Friday
UNKNOWN = "No data found, symbol may be delisted"


def chart(closes, start="2024-01-02 09:30", freq="B", zone=NEW_YORK, **facts):
    """`dividends` and `splits` are by bar; any other fact goes into the response's `meta`."""
    stamps = pd.date_range(start, periods=len(closes), freq=freq, tz=zone, unit="s").asi8.tolist()
    dividends, splits = facts.pop("dividends", {}), facts.pop("splits", {})
    adjusted = np.array(closes, float)
    for bar, amount in dividends.items():
        adjusted[:bar] *= 1 - amount / closes[bar - 1]
    events = {
        "dividends": {stamps[b]: {"date": stamps[b], "amount": a} for b, a in dividends.items()},
        "splits": {
            stamps[b]: {"date": stamps[b], "numerator": n, "denominator": 1, "splitRatio": f"{n}:1"}
            for b, n in splits.items()
        },
    }
    session = {"timezone": "EST", "gmtoffset": 0, "start": stamps[-1], "end": stamps[-1] + 23_400}
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": zone,
        "validRanges": ["1d", "5d", "max"],
        "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), session),
    }
    quote = dict.fromkeys(("open", "high", "low", "close"), closes) | {"volume": [9] * len(closes)}
    return {
        "meta": meta | facts,
        "timestamp": stamps,
        "events": {name: found for name, found in events.items() if found},
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": adjusted.tolist()}]},
    }


def between(result, first, stop):
    kept = [i for i, stamp in enumerate(result["timestamp"]) if first <= stamp < stop]
    if not kept:
        return {"meta": result["meta"], "indicators": {"quote": [{}], "adjclose": [{}]}}
    indicators = {
        name: [{field: [values[i] for i in kept] for field, values in fields.items()}]
        for name, (fields,) in result["indicators"].items()
    }
    stamps = [result["timestamp"][i] for i in kept]
    return result | {"timestamp": stamps, "indicators": indicators}


class FakeYahoo(requests.adapters.BaseAdapter):
    def __init__(self, **charts):
        self.charts, self.requests = charts, []
        self.fault = lambda symbol: None  # or a status and a body, in place of a chart
        self.session = requests.Session()
        self.session.trust_env = False
        for scheme in ("https://", "http://"):
            self.session.mount(scheme, self)

    def send(self, request, **options):
        self.requests.append(request.url)
        response = requests.Response()
        response.status_code, body = self.answer(urlsplit(request.url))
        response._content, response.url, response.request = body.encode(), request.url, request
        return response

    def answer(self, url):
        if "/chart/" not in url.path:
            return 200, "crumb" if "getcrumb" in url.path else "{}"
        symbol, query = unquote(url.path.partition("/chart/")[2]), dict(parse_qsl(url.query))
        if fault := self.fault(symbol):
            return fault
        if symbol not in self.charts:
            error = {"code": "Not Found", "description": UNKNOWN}
            return 404, json.dumps({"chart": {"result": None, "error": error}})
        span = float(query.get("period1", "-inf")), float(query.get("period2", "inf"))
        interval, found = query["interval"], self.charts[symbol]
        if "period1" in query and (refusal := self.outside_window(interval, *span)):
            error = {"code": "Unprocessable Entity", "description": refusal}
            return 422, json.dumps({"chart": {"result": None, "error": error}})
        result = between(found(interval) if callable(found) else found, *span)
        return 200, json.dumps({"chart": {"result": [result], "error": None}})

    def time(self):
        return pd.Timestamp(self.now, tz=NEW_YORK).timestamp()

    def outside_window(self, interval, first, stop):
        days = {"1m": 30, "60m": 730, "1h": 730, "1d": np.inf}.get(interval, 60)
        too_long = interval == "1m" and stop - first > 8 * 86_400
        return (
            too_long or first < self.time() - days * 86_400
        ) and f"{interval} data not available"

    def close(self):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Also stops the clock, on the Saturday after `CLOSES`, and records waits."""
    fake = FakeYahoo(SPY=chart(CLOSES), TLT=chart([90.0, 91.0, 92.0, 93.0]))
    fake.now, fake.waits, fake.folder = "2024-01-06 12:00", [], tmp_path / "cache"
    clock = SimpleNamespace(time=fake.time, sleep=fake.waits.append)
    monkeypatch.setattr(download, "time", clock)
    monkeypatch.setenv("BACKTESTER_CACHE", str(fake.folder))
    monkeypatch.setattr("curl_cffi.requests.Session.request", lambda *_, **__: pytest.fail("curl"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("socket"))
    yfinance.set_tz_cache_location(str(tmp_path / "yfinance"))
    yfinance.data.YfData(session=fake.session)  # it is process-wide
    return fake


def unplugged(symbol):
    raise requests.ConnectionError
