from sameframe.cli.app import main

main()
