from bayesseg.cli import main

main()
