import sys

from kpa_ray.cli import main

main(["train", *sys.argv[1:]])
