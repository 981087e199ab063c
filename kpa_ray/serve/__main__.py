import sys

from kpa_ray.cli import main

main(["serve", *sys.argv[1:]])
