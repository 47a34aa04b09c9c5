"""The parts of test_chaos.py and test_replica_chaos.py."""
