"""Clusters that are described rather than read from a server: shapes, node pools, dumps and the assumed cluster."""
