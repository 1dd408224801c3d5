from assaykit.cli.main import main

main()
