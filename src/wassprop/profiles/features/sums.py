"""The columns of a target encoding: its weight, then weighted sums over the lenders and over their payments."""

from wassprop.transport.scale import N_ANCHORS, N_MIDDLE

WEIGHT = 0
LENDER_CDF = slice(WEIGHT + 1, WEIGHT + 1 + N_MIDDLE)
LENDER_SCORE = LENDER_CDF.stop
SCORE = LENDER_SCORE + 1
SQUARE = SCORE + 1
CDF = slice(SQUARE + 1, SQUARE + 1 + N_ANCHORS)

N_LENDER_SUMS = LENDER_SCORE + 1
"""The leading columns, which say nothing of single payments."""
N_SUMS = CDF.stop
