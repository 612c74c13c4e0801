"""The one likelihood, ln L = Σ_i ln L_i − n·ln VT, and its Monte Carlo variance.

L_i and VT are sums over weighted points of t = weight·p(θ), and p is a weighted sum of terms.
Each term's sum over each group of points (an event, or the injections) is cached, so moving one
term costs one pass over the points and moving the weights costs none.
"""
