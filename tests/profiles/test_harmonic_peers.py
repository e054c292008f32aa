import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from wassprop.history.codes import Index, text_codes
from wassprop.profiles.peers.harmonic import HarmonicPeers
from wassprop.profiles.peers.weights import Borrowers


def test_blocks_that_ask_at_once_share_one_solve(monkeypatch):
    codes, positions = text_codes(pa.array(list("abcd"))), np.arange(4, dtype=np.float32)[:, None]
    peer_list = SimpleNamespace(values=np.array([[0.0], [3.0]]))
    peers = HarmonicPeers(peer_list, "full", 0, ("x",), 0, 1, Index(codes), positions, np.array([0, -1, -1, 1]))
    propagation, solves, start = HarmonicPeers._propagation, [], threading.Barrier(3, timeout=30)

    def slow(self, fold):
        solves.append(fold)
        time.sleep(0.05)
        return propagation(self, fold)

    def ask(_):
        start.wait()
        return peers.estimate(Borrowers(codes[1:3], np.array([1, 2]), positions[1:3]))

    monkeypatch.setattr(HarmonicPeers, "_propagation", slow)
    monkeypatch.setattr(HarmonicPeers, "may_lend", lambda *_: True)
    monkeypatch.setattr(HarmonicPeers, "_from_means", lambda _, means, found: means)
    with ThreadPoolExecutor(3) as pool:
        means = list(pool.map(ask, range(3)))
    assert len(solves) == 1
    assert np.allclose(np.sum(means, axis=1), 3)  # the two hidden nodes mirror each other
