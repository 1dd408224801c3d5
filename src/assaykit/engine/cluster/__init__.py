"""Makes calls on the workers of a Ray cluster. Nothing here is loaded unless a run names one.

`sdk.clustering.open_cluster` gives a `crew.Cluster`, on which `placing` runs a plan and `stress.spreading` a load test.
"""
