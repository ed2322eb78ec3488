from awe_automl.cli import main

main()
