"""The methods under comparison, behind one contract."""
