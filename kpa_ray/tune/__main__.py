import sys

from kpa_ray.cli import main

main(["tune", *sys.argv[1:]])
