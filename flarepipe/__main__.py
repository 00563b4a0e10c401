from flarepipe.cli import main

main()
