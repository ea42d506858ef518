"""The two measurements of scripts/measure_diagnosis.py."""
