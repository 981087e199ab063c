from kpa_ray.cli import main

main()
