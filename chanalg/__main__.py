from chanalg.cli.main import main

main()
