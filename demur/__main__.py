from demur.cli import main

main()
