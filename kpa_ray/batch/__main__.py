import sys

from kpa_ray.cli import main

main(["batch", *sys.argv[1:]])
