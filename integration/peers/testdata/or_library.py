"""Writes every OR-Library instance of the corpus as a bundle and a fleet. Usage: or_library.py CORPUS OUT"""
import json
import sys
from pathlib import Path

corpus, out = map(Path, sys.argv[1:])
sys.path.insert(0, str(corpus))
import cases

for data in sorted(corpus.glob("data/binpack*.txt")):
    for name, bundle, machines in cases.or_library(data.read_text()):
        (out / f"{name}.bundle.json").write_text(json.dumps(bundle))
        (out / f"{name}.fleet.json").write_text(json.dumps({"machines": machines}))
