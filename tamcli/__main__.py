from tamcli.cli.main import main

main()
