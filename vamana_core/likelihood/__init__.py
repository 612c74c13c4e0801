"""The one likelihood, ln L = Σ_i ln L_i − n·ln VT, and its Monte Carlo variance.

L_i and VT are sums over weighted points of t = weight·p(θ), and p is a weighted sum of terms.
The sums are exact over a full table, and rough over a thinned one, which guides the sampler.
"""
