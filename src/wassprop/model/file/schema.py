"""What a model file holds, name by name. The names here are the format: changing one takes an upgrade.

A file holds what was learned, and the code holds the rest: how text is coded, and how each answer makes its network's
inputs and reads its outputs, with constants such as `POOLS`, `SLOTS`, `TRAITS` and the starting widths. Changing one of
those alters what a saved model answers, often without any error, so it takes a new format too.
"""

from dataclasses import asdict

from wassprop.history.layout import Layout
from wassprop.history.market import Market
from wassprop.history.periods import Calendar, Period
from wassprop.learning.cross_fitting import FOLDS
from wassprop.learning.fold_networks import Network
from wassprop.learning.layers import Layers
from wassprop.learning.training import Scaler
from wassprop.limits.blend import LimitBlend
from wassprop.limits.histories import LimitRules
from wassprop.limits.model import LimitIntervals, LimitModel
from wassprop.model.file.codecs import (
    ARRAY,
    CODED_TABLE,
    FLAG,
    INDEX,
    NUMBER,
    TABLE,
    TEXT,
    TEXTS,
    WHOLE,
    Codec,
    by_name,
    one_of,
    optional,
    pairs,
    record,
    sequence,
)
from wassprop.model.model import Forecaster, Model
from wassprop.payments.model import PaymentModel
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.sums import SumErrors
from wassprop.profiles.attribute_quantiles import AttributeQuantiles
from wassprop.profiles.blend import Blend
from wassprop.profiles.bounds import Bounds
from wassprop.profiles.features.attributes import CategoryEncoder, NumberEncoder, PoolEncoder
from wassprop.profiles.features.encoder import Encoder
from wassprop.profiles.features.lookup import FoldSums
from wassprop.profiles.features.payments import PaymentEncoder
from wassprop.profiles.features.target_encoding import SCORE_LIMIT, Categories, TargetEncoding
from wassprop.profiles.hiding import Hiding
from wassprop.profiles.model import ProfileModel
from wassprop.profiles.novelty import Novelty
from wassprop.profiles.peers.describer import Describer
from wassprop.profiles.peers.harmonic import HarmonicPeers
from wassprop.profiles.peers.inputs import Cohort
from wassprop.profiles.peers.landmarks import LandmarkPeers
from wassprop.profiles.peers.learners import PaymentLearner, ProfileLearner
from wassprop.profiles.peers.nearest import NearestPeers
from wassprop.profiles.peers.none import AllPeers
from wassprop.profiles.peers.peer_list import PeerList
from wassprop.profiles.peers.predicted_cdf import Adjustment
from wassprop.profiles.peers.preference import Preference
from wassprop.profiles.plan import Plan
from wassprop.settings import Settings
from wassprop.totals.activity import Activity
from wassprop.totals.model import TotalModel, Units
from wassprop.transport.quantiles import GRID
from wassprop.transport.scale import ANCHORS, Scale

CONSTANTS = {"folds": FOLDS, "quantiles": GRID.size, "anchors": list(ANCHORS), "score_limit": SCORE_LIMIT}
"""What the stored arrays' shapes and units rest on. Any other constant that answers depend on is a field below."""

_NAMES, _NUMBERS = sequence(TEXT), sequence(NUMBER)
_SCALE = record(
    Scale, log=FLAG, money=FLAG, currencies=_NAMES, sizes=sequence(WHOLE), edges=ARRAY, levels=ARRAY, cuts=ARRAY
)
_NETWORK = record(Network, low=ARRAY, high=ARRAY, weights=sequence(ARRAY), biases=sequence(ARRAY), binary=WHOLE)
_LOOKUP = record(FoldSums, keys=INDEX, slots=ARRAY, sums=ARRAY)

_SINGLE_ATTRIBUTES = {
    "number": record(NumberEncoder, column=TEXT, quantiles=ARRAY, date=FLAG),
    "category": record(CategoryEncoder, column=TEXT, common=INDEX, encoding=_LOOKUP, prior_weight=NUMBER),
}
_POOL = record(PoolEncoder, members=sequence(one_of(**_SINGLE_ATTRIBUTES)), slopes=ARRAY, intercepts=ARRAY)
_ATTRIBUTES = sequence(one_of(**_SINGLE_ATTRIBUTES, pool=_POOL))
_ENCODER = record(
    Encoder,
    payments=record(
        PaymentEncoder,
        categories=record(Categories, columns=_NAMES, coarse=_NAMES, counterparty=FLAG),
        common=sequence(INDEX),
        period=optional(sequence(NUMBER)),
        prior=ARRAY,
        encoding=optional(
            record(TargetEncoding, tables=by_name(_LOOKUP), graded=_LOOKUP, payers=ARRAY, folds=WHOLE, seed=WHOLE)
        ),
        accounts_are_paid=FLAG,
        prior_weight=NUMBER,
    ),
    attributes=_ATTRIBUTES,
)
_DESCRIBER = record(
    Describer,
    encoder=_ENCODER,
    min_amounts=WHOLE,
    peer_amounts=WHOLE,
    teaching_amounts=WHOLE,
    with_traits=FLAG,
    payments=optional(
        record(PaymentLearner, network=_NETWORK, cell_inputs=_NAMES, row_inputs=_NAMES, account_inputs=_NAMES)
    ),
    profiles=by_name(record(ProfileLearner, network=_NETWORK, inputs=_NAMES, prior=ARRAY), Cohort),
)

_NEAREST = {
    "peer": ARRAY,
    "predicted": ARRAY,
    "neighbors": WHOLE,
    "adjustment": record(Adjustment, "scale", strength=NUMBER, kept_error=NUMBER),
    "preference": optional(record(Preference, traits=ARRAY, activity=ARRAY, pool=WHOLE, base=NUMBER, reach=NUMBER)),
    "median_rounds": WHOLE,
    "median_smoothing": NUMBER,
}
_PEERS = one_of(
    none=record(AllPeers, "peer_list", lends=ARRAY),
    nearest=record(NearestPeers, "peer_list", **_NEAREST),
    landmarks=record(LandmarkPeers, "peer_list", **_NEAREST, seed=WHOLE, landmarks=WHOLE, links=WHOLE, quantiles=WHOLE),
    harmonic=record(
        HarmonicPeers,
        "peer_list",
        topology=TEXT,
        seed=WHOLE,
        inputs=_NAMES,
        center=ARRAY,
        spread=ARRAY,
        accounts=INDEX,
        positions=ARRAY,
        peer=ARRAY,
        neighbors=WHOLE,
        ridge=NUMBER,
    ),
)
_BOUNDS = optional(record(Bounds, low=ARRAY, high=ARRAY, center=ARRAY, coefficients=ARRAY, factor=NUMBER))
_PLAN = record(
    Plan,
    blend=record(Blend, peers=_PEERS, min_amounts=WHOLE, trust=NUMBER),
    novelty=record(
        Novelty,
        inputs=_NAMES,
        low=ARRAY,
        high=ARRAY,
        spread=ARRAY,
        farthest=NUMBER,
        longest=WHOLE,
        limited=_NAMES,
        limits=ARRAY,
        classifier=optional(_NETWORK),
        surest=NUMBER,
    ),
    bounds=_BOUNDS,
    long_bounds=_BOUNDS,
)

_LAYERS = record(Layers, weights=sequence(ARRAY), biases=sequence(ARRAY))
_SCALER = record(Scaler, names=_NAMES, mean=ARRAY, deviation=ARRAY)
_LIMIT_RULES = record(
    LimitRules,
    levels=_NUMBERS,
    half_lives=_NUMBERS,
    smoothing=NUMBER,
    plausible=NUMBER,
    room=NUMBER,
    prior_spread=NUMBER,
    prior_amounts=NUMBER,
    graph_amounts=NUMBER,
    graph_tail=NUMBER,
    graph_reach=NUMBER,
)
_LIMITS = record(
    LimitModel,
    blend=record(LimitBlend, rules=_LIMIT_RULES, scaler=_SCALER, slopes=ARRAY, layers=_LAYERS),
    intervals=record(LimitIntervals, confidence=NUMBER, drifts=ARRAY, multiples=ARRAY),
)
_CALENDAR = record(Calendar, period=Codec(str, lambda name, _: Period(name)), rhythm=ARRAY)
_TOTALS = record(
    TotalModel,
    activity=record(Activity, calendar=_CALENDAR, first_hour=WHOLE, last_hour=WHOLE, levels=ARRAY),
    units=record(Units, currencies=_NAMES, logs=ARRAY, between=NUMBER, within=NUMBER),
    scaler=_SCALER,
    layers=_LAYERS,
    reach=WHOLE,
    corrections=_NUMBERS,
)
_PAYMENTS = record(
    PaymentModel,
    network=record(PaymentNetwork, scaler=_SCALER, payment=_LAYERS, comparable=_LAYERS, drift=NUMBER),
    sums=record(SumErrors, correlation=_NUMBERS, stretch=_NUMBERS, shared=_NUMBERS, shared_if_unseen=NUMBER),
    shared_variance=NUMBER,
    measured=FLAG,
)
_FORECASTER = record(
    Forecaster,
    attributes=optional(record(AttributeQuantiles, encoders=_ATTRIBUTES, inputs=_NAMES, network=_NETWORK, seed=WHOLE)),
    payments=_PAYMENTS,
    limits=_LIMITS,
    totals=optional(_TOTALS),
)
_PROFILES = record(
    ProfileModel,
    scale=_SCALE,
    peer_list=record(PeerList, "scale", table=TABLE, key_hash=ARRAY, cdf=ARRAY),
    describer=_DESCRIBER,
    plans=by_name(_PLAN, Cohort),
    hiding=record(Hiding, unshown=by_name(TEXTS), by_chance=optional(NUMBER), tainted=sequence(NUMBER)),
)

MODEL = record(
    Model,
    settings=Codec(asdict, lambda tree, _: Settings(**tree)),
    layout=record(Layout, roles=by_name(_NAMES), attributes=pairs(TEXT), shares=_NAMES, has_currency=FLAG),
    profiles=_PROFILES,
    forecaster=optional(_FORECASTER),
)
MARKET = record(Market, sample=CODED_TABLE)
